import numpy as np

from xm.store.search import meaning
from xm.store.search.index import Index


def test_in_a_large_space_the_shortlist_holds_the_nearest(tmp_path):
    rng, size = np.random.default_rng(1), 3 * meaning.LARGE
    index = Index(tmp_path / "index", history=False)
    index.size, index.live, index.norms = size, np.arange(size) > 0, np.zeros(size, np.float32)
    vectors = rng.integers(-80, 80, (size, 100), np.int8)
    question, planted = vectors[0].copy(), np.arange(7, size, 1_000)
    vectors[planted] = question // 2 + vectors[planted] // 2
    index.set_vectors(np.arange(1, size), vectors[1:])
    for allowed in (index.live, np.arange(size) % 10 == 7, np.arange(size) % 1_000 == 7):
        cosine, closeness = meaning.meaning(index, question, allowed, np.array([5]), neighbours=True)
        assert set(np.argsort(-closeness)[: len(planted)]) == set(planted)
        assert cosine[5] != 0 and np.count_nonzero(cosine) < size / 10
