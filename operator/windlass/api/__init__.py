"""The custom resources, as pydantic models. They validate input, and the CRDs are generated from them."""

GROUP = "windlass.dev"
VERSION = "v1"
API_VERSION = f"{GROUP}/{VERSION}"
