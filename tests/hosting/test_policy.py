import re
import tomllib

import pytest

from duologue import paths
from duologue.errors import FormatError
from duologue.hosting.policy import HostPolicy

AUTH = {"redirect_uri": "https://chat.example.org:443/oauth2callback", "cookie_secret": "hush"}


def admits(allow, email, verified=True):
    policy = HostPolicy.read({"auth": AUTH, "DUOLOGUE_ALLOW": allow})
    return policy.admits({"email": email, "email_verified": verified})


def test_unrelated_and_blank_settings_leave_the_app_private():
    settings = {"OPENAI_API_KEY": "key", "DUOLOGUE_PUBLIC_URL": "", "replies": "3"}
    assert not HostPolicy.read(settings).hosted


def test_origins_are_written_as_a_browser_writes_them():
    urls = "HTTP://Lab.Example:8501/app/, https://bücher.example"
    assert HostPolicy.read({"DUOLOGUE_PUBLIC_URL": urls}).origins == {
        "http://lab.example:8501",
        "https://xn--bcher-kva.example",
    }
    assert HostPolicy.read({"auth": AUTH}).origins == {"https://chat.example.org"}


def test_streamlits_port_is_filled_in():
    auth = AUTH | {"redirect_uri": "http://localhost:{port}/oauth2callback"}
    assert HostPolicy.read({"auth": auth}, port=8600).origins == {"http://localhost:8600"}


@pytest.mark.parametrize(
    "allow", ["One@Example.com,@example.org", " one@example.com\n@example.org "]
)
def test_the_list_admits_only_its_addresses_and_domains(allow):
    assert admits(allow, "ONE@example.com")
    assert admits(allow, "anyone@example.org", verified="true")
    for other in ("two@example.com", "x@sub.example.org", "x@notexample.org", "example.org", None):
        assert not admits(allow, other)
    for unverified in (False, "false", None):
        assert not admits(allow, "one@example.com", unverified)


def test_sign_in_is_closed_until_the_host_opens_it():
    assert not admits("", "one@example.com")
    assert admits(["*"], None, verified=None)


def test_named_providers_are_found():
    assert HostPolicy.read({"auth": AUTH}).sign_in.providers == [None]
    named = AUTH | {"google": {"client_id": "id"}, "client_kwargs": {"prompt": "login"}}
    assert HostPolicy.read({"auth": named}).sign_in.providers == ["google"]
    assert HostPolicy.read({"auth": named | {"client_id": "id"}}).sign_in.providers == [
        None,
        "google",
    ]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"DUOLOGUE_ALLOW": "@example.org"}, "needs sign-in"),
        ({"DUOLOGUE_ALLOW": "example.org", "auth": AUTH}, "@example.org"),
        ({"DUOLOGUE_DAILY_TOKENS": "lots"}, "DUOLOGUE_DAILY_TOKENS"),
        ({"DUOLOGUE_MAX_REPLIES": "0"}, "DUOLOGUE_MAX_REPLIES"),
        ({"DUOLOGUE_PUBLIC_URL": "chat.example.org"}, "DUOLOGUE_PUBLIC_URL"),
        ({"auth": AUTH | {"cookie_secret": ""}}, "auth.cookie_secret"),
        ({"auth": {"cookie_secret": "hush"}}, "auth.redirect_uri"),
        ({"auth": AUTH | {"my_sso": {"client_id": "id"}}}, r"rename \[auth.my_sso\]"),
        ({"auth": AUTH, "DUOLOGUE_PUBLIC_URL": "https://b.example.org"}, "only at the address"),
    ],
)
def test_a_wrong_setting_is_named_and_no_secret_is_echoed(settings, cause):
    with pytest.raises(FormatError, match=cause) as raised:
        HostPolicy.read(settings)
    assert "hush" not in str(raised.value)


def test_the_example_secrets_work_once_filled_in():
    example = (paths.APP / ".streamlit" / "secrets.toml.example").read_text(encoding="utf-8")
    assert tomllib.loads(example) == {}
    filled = re.sub(r"(?m)^# (?=\w+ = |\[)", "", example).replace('""', '"filled"')
    assert HostPolicy.read(tomllib.loads(filled)).model_fields_set == set(HostPolicy.model_fields)
