"""What the stand-in can be told to get wrong."""
from dataclasses import dataclass, field
from typing import Callable, Optional, Union


@dataclass
class Fault:
    """Replaces the answer to a request.  With no status, the connection is dropped."""
    status: Optional[int] = None
    body: Union[dict, bytes, Callable] = b""  # with after_effect, maybe a function of the true body
    headers: dict = field(default_factory=dict)
    on: str = "submit"          # or poll, partition, cancel
    matching: str = ""          # part of the statement
    skip: int = 0               # matching requests to let through first
    times: float = 1
    after_effect: bool = False  # the request is carried out, and only its answer is lost
    hang: bool = False          # no answer until the stand-in stops
    action: Optional[Callable] = None   # called before answering

    def strikes(self, kind, statement):
        if kind != self.on or self.matching not in statement or self.times <= 0:
            return False
        if self.skip:
            self.skip -= 1
            return False
        self.times -= 1
        return True
