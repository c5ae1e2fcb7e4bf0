import numpy as np
import pytest

from cds_gym.ngnle import Channel
from cds_gym.perception import GridPerceptor, ModelLibrary, SequencePerceptor

RNG = np.random.default_rng(0)
SENT = Channel().draw(8, RNG)
RECEIVED = Channel()(SENT, 1, 0.03, RNG)


class Own(GridPerceptor):
    pass


@pytest.fixture
def library():
    library = ModelLibrary()
    for rate, model in [
        (208, GridPerceptor(0)),
        (236, Own(0)),
        (236, GridPerceptor(1)),
        (280, SequencePerceptor(1)),
    ]:
        library.add(rate, model.fit(RECEIVED * rate / 208, SENT))
    return library


def test_models_are_kept_by_rate_and_focus(library):
    assert library.keys() == [(208, 0), (236, 0), (236, 1), (280, 1)]
    assert isinstance(library.get(280, 1), SequencePerceptor)
    assert library.get(280, 0) is None


@pytest.mark.parametrize(
    ("asked", "found"),
    [
        ((212, 0), (208, 0)),
        ((222, 0), (208, 0)),
        ((236, 0), (208, 0)),
        ((208, 1), (236, 1)),
        ((280, 2), (280, 1)),
    ],
)
def test_the_previous_model_is_the_nearest_other_one_at_the_highest_focus_allowed(library, asked, found):
    assert library.previous(*asked) == (found[0], library.get(*found))
    assert ModelLibrary().previous(*asked) is None


def test_refitting_a_model_leaves_the_stored_one_alone():
    library, model = ModelLibrary(), GridPerceptor(0).fit(RECEIVED, SENT)
    before = model.predict(RECEIVED)
    library.add(208, model)
    model.fit(-RECEIVED, SENT)
    np.testing.assert_array_equal(library.get(208, 0).predict(RECEIVED), before)


def test_a_saved_library_decides_alike(library, tmp_path, monkeypatch):
    path = tmp_path / "bibliothèque 1.npz"
    library.save(path)
    loaded, keys = ModelLibrary.load(path, classes=[Own]), library.keys()
    assert loaded.keys() == keys
    for key in keys:
        assert type(loaded.get(*key)) is type(library.get(*key))
        np.testing.assert_array_equal(*(each.get(*key).predict_proba(RECEIVED) for each in (loaded, library)))
    with pytest.raises(ValueError, match="'Own': pass that class"):
        ModelLibrary.load(path)
    monkeypatch.setattr(Own, "version", 99)
    with pytest.raises(ValueError, match="not 99"):
        ModelLibrary.load(path, classes=[Own])
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(ValueError, match="damaged"):
        ModelLibrary.load(path)


def test_bad_entries_are_refused(library):
    with pytest.raises(ValueError, match="fitted Perceptor"):
        library.add(208, GridPerceptor())
    with pytest.raises(ValueError, match="rate"):
        library.add(float("nan"), library.get(208, 0))
    assert len(library) == 4
