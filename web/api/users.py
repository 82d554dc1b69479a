"""Users and their tokens. Admins manage everyone; others, their own password and tokens."""

from helixbox.daemon.errors import ForbiddenError
from helixbox.daemon.protocol.accounts import (
    IssuedToken,
    NewToken,
    NewUser,
    Token,
    User,
    UserChange,
)
from helixbox.daemon.services import Services
from helixbox.web.api.routes import Routes
from helixbox.web.pages.access import require_admin

routes = Routes()


@routes.add("GET", "/me")
def get_caller(user: User) -> User:
    """The token's holder."""
    return user


@routes.add("GET", "/users", admins_only=True)
def list_users(services: Services) -> list[User]:
    """All users, by name."""
    return services.accounts.users()


@routes.add("POST", "/users", admins_only=True, creates=True)
def create_user(services: Services, body: NewUser) -> User:
    """Adds a user."""
    return services.accounts.create_user(body)


@routes.add("PATCH", "/users/<name>")
def change_user(services: Services, user: User, name: str, body: UserChange) -> User:
    """Sets a password, role, right or quota. Other users than admins set only their password."""
    subject = _subject(services, user, name)
    if not user.is_admin and body.model_fields_set - {"password"}:
        raise ForbiddenError("only an admin may change a role, a right or a quota")
    return services.accounts.update_user(subject.name, body)


@routes.add("DELETE", "/users/<name>", admins_only=True)
def delete_user(services: Services, name: str) -> None:
    """Deletes a user, with their tokens, uploads and finished jobs."""
    services.accounts.delete_user(name)


@routes.add("GET", "/users/<name>/tokens")
def list_tokens(services: Services, user: User, name: str) -> list[Token]:
    """The caller's own tokens, or anyone's for an admin, without their secrets."""
    return services.accounts.tokens(_subject(services, user, name))


@routes.add("POST", "/users/<name>/tokens", creates=True)
def create_token(services: Services, user: User, name: str, body: NewToken) -> IssuedToken:
    """A new token for the caller, or for anyone if the caller is an admin."""
    return services.accounts.create_token(_subject(services, user, name), body.label)


@routes.add("DELETE", "/tokens/<int:token_id>")
def revoke_token(services: Services, user: User, token_id: int) -> None:
    """Revokes one of the caller's tokens, or anyone's for an admin."""
    services.accounts.revoke_token(user, token_id)


def _subject(services: Services, user: User, name: str) -> User:
    """The refusal is the same whether or not the other user exists."""
    if name.encode().lower() == user.name.encode().lower():  # folds ASCII only, as SQLite does
        return user
    require_admin(user)
    return services.accounts.user(name)
