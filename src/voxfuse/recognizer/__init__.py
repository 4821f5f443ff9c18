"""Enrol, identify, verify, compare: the one flow behind the library, the command line and the service."""

from voxfuse.recognizer.core import Recognizer
from voxfuse.recognizer.enrolment import Offer
from voxfuse.recognizer.results import Candidate, Comparison, Enrolment, Result

__all__ = ["Candidate", "Comparison", "Enrolment", "Offer", "Recognizer", "Result"]
