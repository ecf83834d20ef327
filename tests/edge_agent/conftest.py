import pytest

from edge_agent.storage.database import database
from edge_agent.storage.store import Store
from hazecast.bundle import Bundle
from tests.edge_agent.changes import remade
from tests.edge_agent.rig import Rig
from trainer.areas import with_areas


@pytest.fixture
def rig(trained, tmp_path):
    rig = Rig(trained, tmp_path)
    yield rig
    rig.close()


@pytest.fixture(scope="session")
def divided(trained, tmp_path_factory):
    """The trained bundle with areas, on which no weight depends."""
    bundle = Bundle.open(trained.bundle)
    network = with_areas(bundle.contents.network)
    return remade(bundle, tmp_path_factory.mktemp("divided"), {"network": network})


@pytest.fixture
def store(tmp_path):
    with database(tmp_path) as connection:
        yield Store(connection)
