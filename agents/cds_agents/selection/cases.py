"""The memory of tasks met and of what each choice earned on them."""

import numpy as np

NONE = -1


class CaseBase:
    """The newest `capacity` cases. Tasks that look alike in every field are one case."""

    def __init__(self, capacity: int, fields: int, choices: int) -> None:
        self.features = np.zeros((capacity, fields), np.float32)
        self.results = np.full((capacity, choices), np.nan, np.float32)  # NaN until tried
        self.tried = np.zeros(capacity, np.int32)  # how many results each case has
        self.given = np.full(capacity, NONE, np.int32)  # a label that was taught and has not been beaten
        self.task = np.full(capacity, NONE, np.int32)  # the case's number in this episode, to evaluate it by
        self.added = 0
        self._rows: dict[bytes, int] = {}

    def __len__(self) -> int:
        return min(self.added, len(self.features))

    def add(self, features: np.ndarray, task: int) -> int:
        """The row of the case with these features, which is new unless they have been met before."""
        key = np.asarray(features, np.float32).tobytes()
        if key not in self._rows:
            row = self.added % len(self.features)
            if self.added >= len(self.features):
                del self._rows[self.features[row].tobytes()]
            self._rows[key] = row
            self.features[row], self.results[row] = features, np.nan
            self.tried[row], self.given[row] = 0, NONE
            self.added += 1
        self.task[self._rows[key]] = task
        return self._rows[key]

    def note(self, row: int, choice: int, reward: float) -> None:
        """Keep a result."""
        self.tried[row] += np.isnan(self.results[row, choice])
        self.results[row, choice] = reward

    def unfinished(self) -> np.ndarray:
        """The rows that can be evaluated in this episode and still have an untried choice."""
        size = len(self)
        return np.flatnonzero((self.task[:size] != NONE) & (self.tried[:size] < self.results.shape[1]))

    def labels(self) -> np.ndarray:
        """Each case's label: the taught one while it stands, and otherwise the best choice tried."""
        size = len(self)
        best = np.nan_to_num(self.results[:size], nan=-np.inf).argmax(axis=1)
        return np.where(self.given[:size] == NONE, best, self.given[:size])

    def get_arrays(self) -> dict[str, np.ndarray]:
        """The cases, each in its row. Their task numbers end with the episode, so they are not kept."""
        arrays = {name: getattr(self, name)[: len(self)] for name in ("features", "results", "given")}
        return arrays | {"added": np.array(self.added)}

    def set_arrays(self, arrays: dict[str, np.ndarray]) -> None:
        """Replace the cases with those that `get_arrays` gave."""
        saved = arrays["features"].shape[1], arrays["results"].shape[1]
        if saved != (wanted := (self.features.shape[1], self.results.shape[1])):
            raise ValueError(
                f"the saved agent's (fields, choices) are {saved}, but this problem's are {wanted}"
            )
        self.added, self._rows = 0, {}
        rows = [self.add(features, NONE) for features in arrays["features"]]
        self.results[rows], self.given[rows] = arrays["results"], arrays["given"]
        self.tried[rows] = np.isfinite(arrays["results"]).sum(axis=1)
        self.added = int(arrays["added"])
