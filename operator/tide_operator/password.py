"""`python -m tide_operator.password NAME` makes the Secret with the bundled Postgres's password, if there is none."""

import asyncio
import secrets
import sys

from tide_operator.kube import SECRET, Kube, KubeError


async def ensure_password(name: str) -> None:
    secret = {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": name, "labels": {"app.kubernetes.io/name": "tide"}},
        "stringData": {"password": secrets.token_hex(24)},
    }
    async with await Kube.connect() as kube:
        try:
            await kube.create(SECRET, secret)
        except KubeError as error:
            if error.reason != "AlreadyExists":
                raise


if __name__ == "__main__":
    try:
        asyncio.run(ensure_password(sys.argv[1]))
    except KubeError as error:
        sys.exit(f"cannot create the Secret {sys.argv[1]}: {error}")
