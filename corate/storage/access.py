"""How libraries with an S3 client of their own are told what a folder's client knows."""

from dataclasses import dataclass, field

from corate.storage import calls

DEFAULT_REGION = "us-east-1"


@dataclass(frozen=True)
class S3Access:
    """What is None is left to the library."""

    endpoint: str | None
    region: str
    key: str | None = field(repr=False)
    secret: str | None = field(repr=False)
    token: str | None = field(repr=False)

    def for_deltalake(self) -> dict[str, str]:
        return _given(
            {
                "aws_endpoint_url": self.endpoint,
                "aws_allow_http": "true" if str(self.endpoint).startswith("http:") else None,
                "aws_region": self.region,
                "aws_access_key_id": self.key,
                "aws_secret_access_key": self.secret,
                "aws_session_token": self.token,
                "connect_timeout": f"{calls.CONNECT_SECONDS}s",
                "timeout": f"{calls.CALL_SECONDS}s",
            }
        )

    def for_pyiceberg(self) -> dict[str, str]:
        return _given(
            {
                "s3.endpoint": self.endpoint,
                "s3.region": self.region,  # without one, it asks Amazon, whatever the endpoint
                "s3.access-key-id": self.key,
                "s3.secret-access-key": self.secret,
                "s3.session-token": self.token,
                "s3.connect-timeout": str(calls.CONNECT_SECONDS),
                "s3.request-timeout": str(calls.SILENCE_SECONDS),
            }
        )


def _given(options: dict[str, str | None]) -> dict[str, str]:
    return {key: value for key, value in options.items() if value}
