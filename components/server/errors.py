"""The failures that have an HTTP status of their own. An `InputError` is a 400."""

from worldstep.data.errors import WorldstepError


class ServerError(WorldstepError):
    status = 500


class NotFound(ServerError):
    status = 404


class TooLarge(ServerError):
    status = 413


class Unavailable(ServerError):
    status = 503
