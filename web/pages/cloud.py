"""The admins' pages for the cloud: what is rented and spent, the budget, accounts and prices."""

from typing import Any

from flask import abort, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from pydantic import ValidationError

from helixbox.cloudburst.accounts import SettingError
from helixbox.cloudburst.providers import credential_files, prices
from helixbox.cloudburst.providers.kinds import KINDS
from helixbox.cloudburst.providers.settings import secret_settings
from helixbox.cloudburst.terms import Budget
from helixbox.daemon.errors import ConflictError
from helixbox.daemon.protocol.cloud_accounts import AccountCheck, NewCloudAccount
from helixbox.daemon.services import Cloud, cloud_of
from helixbox.tasks.errors import HelixboxError, InputError
from helixbox.web.pages.access import guarded_blueprint, services, user
from helixbox.web.pages.rendering import field_errors, sentence

BUDGET_LABELS = {
    "per_job": "Dollars for one job",
    "per_month": "Dollars a month",
    "max_machines": "Most machines",
    "wait_minutes": "Minutes of waiting",
    "idle_minutes": "Idle minutes",
    "machine_hours": "A machine’s hours",  # noqa: RUF001
    "uplink_mbit": "Uplink",
    "buckets": "Users’ buckets",  # noqa: RUF001
}

pages = guarded_blueprint("cloud", __name__, admins_only=True)


@pages.route("/admin/cloud", methods=["GET", "POST"])
def overview() -> ResponseReturnValue:
    """A POST sets the budget."""
    cloud, errors = _cloud(), {}
    if request.method == "POST":
        try:
            cloud.set_budget(Budget.model_validate(_typed_budget()))
            flash("The budget is saved.")
            return _back()
        except ValidationError as error:
            errors = field_errors(error)
            if "buckets" in errors:
                errors["buckets"] = "Write places such as s3://lab/shared/, with spaces between."
        except InputError as error:
            errors = {"buckets": sentence(str(error))}
    accounts = cloud.accounts.all()
    page = render_template(
        "admin/cloud.html",
        status=cloud.status(),
        accounts=accounts,
        proofs={each.name: cloud.accounts.proof(each.name) for each in accounts},
        costs=cloud.costs(user()),
        kinds=KINDS,
        labels=BUDGET_LABELS,
        terms=Budget.model_fields,
        errors=errors,
    )
    return page, 422 if errors else 200


@pages.post("/admin/cloud/stop")
def stop() -> ResponseReturnValue:
    _cloud().stop()
    return _back()


@pages.post("/admin/cloud/resume")
def resume() -> ResponseReturnValue:
    _cloud().resume()
    return _back()


@pages.route("/admin/cloud/new/<kind>", methods=["GET", "POST"])
def edit_account(kind: str) -> ResponseReturnValue:
    """With `name` in the query, it changes that account."""
    model, accounts = KINDS.get(kind) or abort(404), _cloud().accounts
    known = {each.name: each for each in accounts.all()}
    old, errors, check = known.get(request.args.get("name", "")), {}, None
    if request.method == "POST":
        name = old.name if old else request.form.get("name", "").strip().lower()
        try:
            if not old and name in known:
                raise SettingError("there is an account of this name", source="name")
            check = _save(name, kind, old.settings if old else {})
        except SettingError as error:
            errors = {str(error.source): sentence(error.problem)}
        except HelixboxError as error:
            is_of_file = isinstance(error, InputError) and not isinstance(error, ConflictError)
            errors = {"credentials" if is_of_file else "(account)": sentence(str(error))}
        except ValidationError:
            errors = {"(account)": "A field is far too long."}
        if check and check.state == "passed":
            flash(f"The account {name} passed its check, and is saved.")
            return _back()
    page = render_template(
        "admin/cloud_account.html",
        model=model,
        old=old,
        values=old.settings | {"region": old.region} if old else {"name": kind},
        in_file=[key for key in model.names_in_file if key not in model.seldom_in_file],
        secrets=secret_settings(model),
        errors=errors or (check and {"(check)": ""}),
        check=check,
    )
    return page, 422 if request.method == "POST" else 200


@pages.post("/admin/cloud/accounts/<name>/check")
def check_account(name: str) -> ResponseReturnValue:
    accounts = _cloud().accounts
    if (check := accounts.check(name)).state == "failed":
        return render_template("admin/cloud_check.html", name=name, check=check)
    if "machine" in request.form:
        accounts.start_proof(name)
    else:
        flash(f"The credentials and permissions of {name} are in order.")
    return _back()


@pages.post("/admin/cloud/accounts/<name>/remove")
def remove_account(name: str) -> ResponseReturnValue:
    _cloud().accounts.remove(name)
    flash(f"The account {name} is forgotten. Revoke its key at the provider too.")
    return _back()


@pages.route("/admin/cloud/prices", methods=["GET", "POST"])
def edit_prices() -> ResponseReturnValue:
    cloud, problem = _cloud(), None
    if request.method == "POST":
        try:
            cloud.book.set_prices(request.form["table"])
            cloud.accounts_changed()
            flash("The prices are saved.")
            return _back()
        except InputError as error:
            problem = str(error)
    table = request.form.get("table", cloud.book.prices())
    page = render_template(
        "admin/cloud_prices.html", table=table, shipped=prices.shipped_table(), problem=problem
    )
    return page, 422 if problem else 200


def _save(name: str, kind: str, shown: dict[str, str]) -> AccountCheck:
    """A field that was left as it was shown does not beat a new file."""
    typed = {key: request.form[key] for key in KINDS[kind].model_fields if key in request.form}
    settings = {key: value for key, value in typed.items() if value != shown.get(key)}
    file = request.files.get("credentials")
    text = file.read(credential_files.MAX_CHARACTERS + 1) if file else b""
    new = {"kind": kind, "settings": settings, "credentials": text.decode(errors="replace")}
    return _cloud().accounts.put(name, NewCloudAccount.model_validate(new))


def _typed_budget() -> dict[str, Any]:
    typed = {key: request.form.get(key, "").strip().removeprefix("$") for key in BUDGET_LABELS}
    places = typed.pop("buckets").replace(",", " ").split()
    return {key: text for key, text in typed.items() if text} | {"buckets": places}


def _cloud() -> Cloud:
    return cloud_of(services())


def _back() -> ResponseReturnValue:
    return redirect(url_for(".overview"), 303)
