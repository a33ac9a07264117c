import pytest
from aiohttp import web as server
from yarl import URL

from ebbtide.reconcilers.clients.hosts import is_metadata
from ebbtide.reconcilers.clients.web import Access, DownloadError, _origin
from tests.support.servers.proxy import hang_up


def redirect(location):
    async def fault(call, forward):
        return server.Response(status=302, headers={"Location": location})

    return fault


async def endless(call, forward):
    async def chunks():
        while True:
            yield b"x" * 4096

    return server.Response(body=chunks())


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        (None, "/file is larger than 4 bytes"),
        (endless, "/file is larger than 4 bytes"),
        (hang_up, "did not answer"),
        (redirect("/file"), "redirects more than 5 times"),
        (redirect("file:///file"), "is not an http or https URL"),
        (redirect("http://127.0.0.2/file"), "the host 127.0.0.2 is not among"),
    ],
)
async def test_a_failure_is_named_without_the_urls_secrets(web, files, fault, said):
    url = files.put("file", b"12345").replace("//", "//user:hush@") + "?signature=hush"
    if fault:
        files.inject(fault)
    with pytest.raises(DownloadError, match=said) as raised:
        async with web.get(url, Access(hosts=["127.0.0.1"])) as reply:
            await reply.read(4)
    assert "hush" not in str(raised.value)


@pytest.mark.parametrize(
    ("address", "expected"),
    [
        ("169.254.0.1", True),
        ("::ffff:169.254.0.1", True),
        ("fe80::1%eth0", True),
        ("fd00:ec2::1", True),
        ("10.0.0.1", False),
        ("fd00::1", False),
    ],
)
def test_which_addresses_may_hand_out_a_nodes_credentials(address, expected):
    assert is_metadata(address) is expected


@pytest.mark.parametrize(
    ("url", "is_same"),
    [
        ("https://Charts.example:443/a", True),
        ("https://charts.example:8443", False),
        ("http://charts.example:443", False),
    ],
)
def test_an_origin_may_be_spelt_in_several_ways(url, is_same):
    assert (_origin(URL(url, encoded=True)) == _origin(URL("https://charts.example"))) is is_same
