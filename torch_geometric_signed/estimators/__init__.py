"""scikit-learn estimators that work on users' own ids."""

from torch_geometric_signed.estimators.link_sign_classifier import LinkSignClassifier
from torch_geometric_signed.estimators.link_weight_regressor import LinkWeightRegressor
from torch_geometric_signed.estimators.recipes import Recipe
from torch_geometric_signed.estimators.signed_clustering import SignedClustering
from torch_geometric_signed.estimators.social_recommender import SocialRecommender

__all__ = [
    "LinkSignClassifier",
    "LinkWeightRegressor",
    "Recipe",
    "SignedClustering",
    "SocialRecommender",
]
