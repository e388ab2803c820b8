import httpx
import pytest


@pytest.fixture(scope="session")
def url(shared_node):
    with shared_node.client() as client:
        return client.call("daemon.listen", http="127.0.0.1:0")["http"]


@pytest.fixture
def token(owner, url):
    def make(*permissions, **terms):
        made = owner.call("cap.attenuate", permissions=permissions, **terms)
        return owner.call("cap.export", ref=made["id"], format="token")["token"]

    return make


class Api(httpx.Client):
    def call(self, operation, /, **arguments):
        response = self.post(f"/v1/{operation}", json=arguments)
        assert response.status_code == 200, response.text
        return response.json()["result"]


@pytest.fixture
def api(url):
    """Makes a client for a token, or for a stranger."""
    made = []

    def make(token=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        # With no certificates to load, a client is made many times faster.
        made.append(Api(base_url=url, headers=headers, timeout=60, trust_env=False, verify=False))
        return made[-1]

    yield make
    for client in made:
        client.close()
