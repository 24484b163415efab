"""The pages that begin and end a session."""

import re

from flask import Blueprint, abort, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue
from werkzeug.wrappers import Response

from graphingest.web.auditing import audited
from graphingest.web.responses import report
from graphingest.web.security import open_to
from graphingest.web.security.gate import ATTEMPTS, VIEW_AS, current_gate
from graphingest.web.security.identities import Attempt, ProviderDownError, RefusedTokenError

routes = Blueprint("access", __name__)
_OWN_PATH = re.compile(r"/(?![/\\])[^\x00-\x1f]*")
# A cookie holds 4 kB.
_MOST_ATTEMPTS = 3
_LONGEST_PATH = 600


def _onward(following: str) -> Response:
    return redirect(request.script_root + (following if _OWN_PATH.fullmatch(following) else "/"), 303)


def _page(following: str, refusal: str = "", name: str = "") -> str:
    provider = current_gate().provider
    return render_template(
        "sign_in.html", following=following or None, refusal=refusal, name=name, provider=provider
    )


@routes.route("/sign-in", methods=["GET", "POST"])
@open_to(None)
def sign_in() -> ResponseReturnValue:
    """Ask for a name and a password, and then go to the page `next`."""
    gate, name, following = current_gate(), request.form.get("name", ""), request.args.get("next", "")
    if not gate.is_closed:
        return _onward(following)
    if request.method != "POST":
        return _page(following)
    audited("sign-in")
    if found := gate.check(name.strip(), request.form.get("password", "")):
        gate.sign_in(found)
        return _onward(following)
    return _page(following, "The name or the password is wrong.", name), 403


@routes.get("/sign-in/provider")
@open_to(None)
def to_provider() -> ResponseReturnValue:
    """Send the browser to the identity provider. Each of its tabs can have an attempt going."""
    following, client = request.args.get("next", ""), current_gate().provider_client() or abort(404)
    kept = following if len(following) <= _LONGEST_PATH else following.partition("?")[0][:_LONGEST_PATH]
    try:
        address, attempt = client.begin(url_for(".from_provider", _external=True), kept)
    except ProviderDownError as error:
        return _page(following, report(error).cause), 503
    session[ATTEMPTS] = [*session.get(ATTEMPTS, ()), [*attempt]][-_MOST_ATTEMPTS:]
    return redirect(address, 303)


@routes.get("/sign-in/callback")
@open_to(None)
def from_provider() -> ResponseReturnValue:
    """Take the provider's answer to an attempt that this browser has begun, and that only once."""
    audited("sign-in")
    gate, attempts = current_gate(), [Attempt(*each) for each in session.get(ATTEMPTS, ())]
    client = gate.provider_client() or abort(404)
    if not (attempt := next((each for each in attempts if each.state == request.args.get("state")), None)):
        return _page("", "That sign-in was not begun in this browser, or is over. Try again."), 403
    session[ATTEMPTS] = [[*each] for each in attempts if each is not attempt]
    if not (code := request.args.get("code")):
        return _page(attempt.following, "The identity provider did not sign you in."), 403
    try:
        gate.sign_in_as(client.finish(url_for(".from_provider", _external=True), attempt, code))
    except RefusedTokenError as error:
        return _page(attempt.following, str(error)), 403
    except ProviderDownError as error:
        return _page(attempt.following, report(error).cause), 503
    return _onward(attempt.following)


@routes.post("/stop-viewing")
@open_to(None)
def stop_viewing() -> ResponseReturnValue:
    """Give an admin who has viewed the site as someone else their own view back."""
    name = session.pop(VIEW_AS, None)
    return redirect(url_for("rights.holder", name=name) if name else url_for("catalog.catalog"), 303)


@routes.post("/sign-out")
@open_to(None)
def sign_out() -> ResponseReturnValue:
    """End the session."""
    current_gate().sign_out()
    return redirect(url_for(".sign_in"), 303)
