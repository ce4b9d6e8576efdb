"""What the workers of one pytest-xdist run share, through files and locks in one folder."""

import fcntl
import pickle
import shutil
from contextlib import ExitStack, contextmanager


@contextmanager
def _locked(path, mode=fcntl.LOCK_EX):
    with path.open("w") as lock:
        fcntl.flock(lock, mode)
        yield


def filled_once(folder, fill):
    """The folder, after one worker has called `fill(folder)`."""
    finished = folder.with_name(f"{folder.name}.finished")
    with _locked(folder.with_name(f"{folder.name}.lock")):
        if not finished.exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            fill(folder)
            finished.touch()
    return folder


@contextmanager
def shared_services(folder):
    """Gives `share(service)`, which starts the service or returns another worker's, without its processes.

    At the end of the block a worker waits until the others have left theirs, and then stops what it started.
    """
    started, users = ExitStack(), folder / "services.lock"

    def share(service):
        description = folder / f"{type(service).__name__}.pickle"
        with _locked(description.with_suffix(".lock")):
            if description.exists():
                return pickle.loads(description.read_bytes())
            description.write_bytes(pickle.dumps(started.enter_context(service)))
            started.callback(description.unlink)
            return service

    try:
        with _locked(users, fcntl.LOCK_SH):
            yield share
    finally:
        with _locked(users):
            started.close()
