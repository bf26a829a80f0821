import pytest

from tests.support import quick, tiny


@pytest.fixture(scope="session")
def one_thread():
    """Tiny models gain nothing from threads, and results then do not depend on the machine."""
    quick.leave_out("torch")
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch, request):
    if not request.node.get_closest_marker("model"):
        monkeypatch.setenv("NEXTSTATE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")


@pytest.fixture(autouse=True)
def own_accelerator():
    tiny.reset_accelerate()


@pytest.fixture(scope="session")
def base(tmp_path_factory, one_thread):
    return tiny.make_model(tmp_path_factory.mktemp("base"))


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    return tiny.write(tmp_path_factory.mktemp("data") / "shell.jsonl", map(tiny.shell, range(40)))


@pytest.fixture(scope="session")
def trained(tmp_path_factory, base, data):
    out = tmp_path_factory.mktemp("runs") / "cpt"
    tiny.train("cpt", out, data=data, model=base, **tiny.CPT)
    return out
