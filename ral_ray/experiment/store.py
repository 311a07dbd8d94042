"""Files under one address: a folder, or a prefix in S3-compatible storage."""

from pathlib import Path, PurePosixPath

from pyarrow import fs

from ral_ray.errors import UserError
from ral_ray.util.files import write_atomically


def s3_files(allow_bucket_creation: bool = False) -> fs.S3FileSystem:
    # Left to itself, Arrow ignores the user's settings and would send a private server's files to Amazon.
    return fs.S3FileSystem(endpoint_override=s3_server(), allow_bucket_creation=allow_bucket_creation)


def s3_server() -> str | None:
    """The one that the `aws` command would use, from the environment or `~/.aws/config`. None is Amazon."""
    from botocore.configprovider import ConfiguredEndpointProvider
    from botocore.exceptions import BotoCoreError
    from botocore.session import Session

    try:
        session = Session()
        return ConfiguredEndpointProvider(session.full_config, session.get_scoped_config(), "s3").provide()
    except BotoCoreError as error:
        raise UserError(f"output: cannot read the AWS settings: {error}") from None


class Store:
    def __init__(self, address: str) -> None:
        self.is_local = "://" not in address
        if self.is_local:
            self.address = str(Path(address).expanduser().resolve())
            self._files, self._root = fs.LocalFileSystem(), self.address
        elif address.startswith("s3://"):
            self.address = address.rstrip("/")
            self._files, self._root = s3_files(), self.address.removeprefix("s3://")
        else:
            raise UserError(f"output: '{address}' is neither a folder nor an s3:// address")

    def read(self, name: str) -> bytes | None:
        try:
            with self._files.open_input_stream(f"{self._root}/{name}", compression=None) as file:
                return file.read()
        except FileNotFoundError:
            return None
        except OSError as error:
            raise self._failure("read from", error) from error

    def write(self, name: str, content: bytes) -> None:
        """Readers see the whole new file or the old one."""
        try:
            if self.is_local:
                write_atomically(Path(self._root, name), content)
            else:
                with self._files.open_output_stream(f"{self._root}/{name}", compression=None) as upload:
                    upload.write(content)
        except OSError as error:
            raise self._failure("write to", error) from error

    def names(self, folder: str = "") -> list[str]:
        """The files directly in a folder."""
        selector = fs.FileSelector(str(PurePosixPath(self._root, folder)), allow_not_found=True)
        try:
            return [info.base_name for info in self._files.get_file_info(selector) if info.is_file]
        except OSError as error:
            raise self._failure("read from", error) from error

    def delete(self, name: str) -> None:
        try:
            self._files.delete_file(f"{self._root}/{name}")
        except OSError as error:
            raise self._failure("write to", error) from error

    def _failure(self, action: str, error: OSError) -> Exception:
        message = f"cannot {action} {self.address}: {error.strerror or error}"
        # Storage servers come back, so their failures are worth a retry.
        return UserError(f"{message}. Run again to resume") if self.is_local else ConnectionError(message)
