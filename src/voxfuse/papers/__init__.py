"""The two papers' closed-set systems, as estimators in scikit-learn's manner, and their experiments."""

from voxfuse.papers.multilevel import MultilevelFusion
from voxfuse.papers.subband_hmm import SubbandHMM

__all__ = ["MultilevelFusion", "SubbandHMM"]
