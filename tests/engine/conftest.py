import pytest


@pytest.fixture
def dask_executor():
    from distributed import Client, LocalCluster

    addresses = dict.fromkeys(("dashboard_address", "worker_dashboard_address"), "127.0.0.1:0")
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", **addresses) as cluster,
        Client(cluster) as client,
    ):
        yield client.get_executor()
