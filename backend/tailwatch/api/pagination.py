"""Lists take `limit` and `offset`."""

from ninja import Schema
from ninja.pagination import LimitOffsetPagination
from pydantic import Field


class Paging(LimitOffsetPagination):
    class Input(Schema):
        limit: int = Field(100, ge=1, le=500)
        offset: int = Field(0, ge=0, le=2**31)
