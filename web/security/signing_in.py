"""The pages that begin and end a session."""

import re

from flask import Blueprint, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue

from graphingest.web.auditing import audited
from graphingest.web.security import open_to
from graphingest.web.security.gate import VIEW_AS, current_gate

routes = Blueprint("access", __name__)
_OWN_PATH = re.compile(r"/(?![/\\])[^\x00-\x1f]*")


@routes.route("/sign-in", methods=["GET", "POST"])
@open_to(None)
def sign_in() -> ResponseReturnValue:
    """Ask for a name and a password, and then go to the page `next`."""
    gate, name, following = current_gate(), request.form.get("name", ""), request.args.get("next", "")
    onward = redirect(request.script_root + (following if _OWN_PATH.fullmatch(following) else "/"), 303)
    if not gate.is_closed:
        return onward
    if request.method != "POST":
        return render_template("sign_in.html", name="", refused=False)
    audited("sign-in")
    if found := gate.check(name.strip(), request.form.get("password", "")):
        gate.sign_in(found)
        return onward
    return render_template("sign_in.html", name=name, refused=True), 403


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
