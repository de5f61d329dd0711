"""The outputs that every fleet's module gives."""

from typing import Literal, Self

from pydantic import BaseModel, ValidationError, model_validator

from tailwatch.errors import TailwatchError


class LeasedHost(BaseModel):
    role: Literal["target", "generator"]
    transport: Literal["local"]
    address: str
    private_address: str
    work_dir: str


class Outputs(BaseModel):
    contract_version: Literal[1]
    hosts: list[LeasedHost]

    @model_validator(mode="after")
    def _has_both_roles(self) -> Self:
        roles = [host.role for host in self.hosts]
        if roles.count("target") != 1 or "generator" not in roles:
            raise ValueError("hosts must list one target and at least one generator")
        return self

    @classmethod
    def read(cls, outputs: object) -> Self:
        try:
            return cls.model_validate(outputs)
        except ValidationError as error:
            causes = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
            message = f"The module's outputs break the fleet contract: {'; '.join(causes)}"
            raise TailwatchError(message) from None
