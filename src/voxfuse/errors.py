"""Every error that voxfuse raises on purpose. A message is one line that says what to do next."""


class VoxfuseError(Exception):
    """The root of all voxfuse errors."""


class UsageError(VoxfuseError, ValueError):
    """An option, name or argument has a value that cannot be used."""


class AudioError(VoxfuseError):
    """The input is missing, is not audio, or holds samples that are not numbers."""


class LimitError(AudioError):
    """The audio is past a documented limit."""


class TwoSidesError(AudioError):
    """The channels hold different sides of a call, so one must be chosen."""


class CorpusError(VoxfuseError):
    """A list, folder or trial file cannot be used as it stands."""


class GalleryError(VoxfuseError):
    """The gallery file is damaged, foreign, too new, or cannot be written."""


class EmptyGalleryError(GalleryError):
    """The gallery is missing or has no speakers."""


class NotEnrolledError(VoxfuseError):
    """No such speaker, recording or phrase is in the gallery."""


class EnrolmentError(VoxfuseError):
    """A recording was refused: it has no speech, several voices, or somebody else's voice."""


class ModelError(VoxfuseError):
    """A neural model or a trained system cannot be fetched, loaded or run."""


class TrainingError(VoxfuseError):
    """There is too little data, or the wrong kind, to train or adapt."""
