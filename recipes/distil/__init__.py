"""The parts of ``distilled_network.py``, which teaches a small network to give CAM++'s embeddings."""
