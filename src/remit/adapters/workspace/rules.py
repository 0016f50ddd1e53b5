"""Which paths a task may never open, must ask before changing, or may read only as secret.

The file tools, the journal and the sandbox all ask here, so they cannot disagree. Paths are absolute. Letter case is
ignored, because many file systems ignore it. What holds for a folder holds for everything in it.
"""

import re
import zlib
from fnmatch import fnmatchcase
from pathlib import Path

from remit.adapters.backup.names import OTHER_SUFFIXES, holds_backup

# Each pattern is one or more whole names, anywhere in a path.
_HIDDEN = (
    r"\.env(?:\.(?!(?:[^/]*\.)?(?:example|sample|template|dist)(?:/|\Z))[^/]*)?",
    r"\.(?:ssh|gnupg|aws|azure|kube|password-store)",
    r"[._]netrc|\.(?:git-credentials|pgpass|my\.cnf|pypirc|npmrc|htpasswd|vault-token|s3cfg|boto)",
    r"\.docker/config\.json|\.cargo/credentials(?:\.toml)?|\.gem/credentials|\.terraform\.d/credentials[^/]*",
    r"\.config/(?:gcloud|gh|rclone|git/credentials)|\.local/share/keyrings|library/keychains",
    r"\.(?:bash|zsh|psql|mysql|python)_history",
    r"id_(?:rsa|dsa|ecdsa|ed25519)(?![^/]*\.(?:pub|py|go|rs|js|ts|c|h|md)(?:/|\Z))[^/]*",
    r"[^/]+\.(?:key|p8|p12|pfx|ppk|jks|keystore|kdbx)|[^/]*key\.pem",
    # Remit's own backups and exports.
    r"[^/]*\.remit-backup|remit-export-\d{8}-[\d-]+",
)
_RUNS_LATER = (
    # Git's own folder, and those of its submodules and worktrees. A branch may be called `config` or `hooks`.
    r"[^/]*\.git/(?:(?:modules|worktrees)/(?:(?!refs/|logs/)[^/]+/)+)?"
    r"(?:hooks|config|config\.worktree|commondir|gitdir|info/attributes|rebase-merge/git-rebase-todo)",
    r"\.(?:gitconfig|gitmodules|githooks|husky|pre-commit-config\.ya?ml)|\.?lefthook(?:-local)?\.ya?ml|\.hg/hgrc",
    r"\.(?:bashrc|bash_(?:profile|login|logout|aliases)|profile|zshrc|zshenv|zprofile|zlogin|zlogout|kshrc|t?cshrc)",
    r"\.(?:envrc|direnvrc|xinitrc|xprofile|xsession|tmux\.conf|gdbinit|lldbinit|rprofile)|\.?mise(?:\.local)?\.toml",
    r"\.(?:vim|g?vimrc|exrc|nvimrc|nvim\.lua|emacs|emacs\.d|dir-locals\.el|idea|devcontainer|devcontainer\.json)",
    r"\.(?:vscode|zed)/(?:tasks|launch|settings|mcp)\.json|[^/]+\.code-workspace",
    r"\.mcp\.json|\.cursor/(?:mcp|hooks)\.json|\.claude/(?:hooks|settings(?:\.local)?\.json)",
    r"\.config/(?:git|fish|nvim|direnv|autostart|systemd|powershell)|library/launchagents",
)
_LONGEST_PEM = 1 << 20


class PathRules:
    def __init__(self, home: Path, secret_paths: tuple[str, ...] = ()) -> None:
        self._homes = tuple({f"{path}/".casefold() for path in (home.absolute(), home.resolve())})
        self._secret_globs = tuple(glob.casefold() for glob in secret_paths)
        self._hidden = re.compile(rf"/(?:{'|'.join(_HIDDEN)})(?:/|\Z)")
        self._runs_later = re.compile(rf"/(?:{'|'.join(_RUNS_LATER)})(?:/|\Z)")
        self.edition = zlib.crc32(repr((_HIDDEN, _RUNS_LATER, sorted(self._homes))).encode())
        """Changes with the rules, so that verdicts cached under older ones are not reused."""

    def hidden(self, path: Path | str) -> bool:
        """Remit's own data, or a well-known secret file."""
        text = str(path).casefold()
        if f"{text}/".startswith(self._homes) or self._hidden.search(text):
            return True
        if text.endswith(OTHER_SUFFIXES):
            return holds_backup(Path(path))
        # Certificates share this suffix with private keys, and tools such as pip cannot work without theirs.
        return text.endswith(".pem") and _holds_private_key(Path(path))

    def runs_later(self, path: Path | str) -> bool:
        """Changing it makes git, a shell or an editor run code later, outside the sandbox."""
        text = str(path).casefold()
        if text.endswith("/.git"):
            # As a file or a link, it tells git where to find its settings.
            return Path(path).is_symlink() or not Path(path).is_dir()
        if self._runs_later.search(text):
            return True
        # Git takes any folder with a HEAD for a repository, and obeys its `config`, or the one at its `commondir`.
        if text.endswith(("/config", "/commondir")):
            return Path(path).with_name("HEAD").is_file()
        is_head = text.endswith("/head") and ".git/" not in text
        return is_head and any(Path(path).with_name(name).is_file() for name in ("config", "commondir"))

    def secret(self, path: Path | str, workspace: Path | str) -> bool:
        """It matches one of the owner's globs, so it may be read but is labelled secret."""
        if not self._secret_globs:
            return False
        text, root = str(path).casefold(), str(workspace).casefold().rstrip("/")
        return any(fnmatchcase(f"{text}/", pattern) for glob in self._secret_globs for pattern in _expand(glob, root))


def _expand(glob: str, root: str) -> tuple[str, ...]:
    """A bare name matches at any depth; a glob with a slash starts at the workspace, unless it is absolute."""
    glob = glob.replace("\\", "/").rstrip("/")
    if glob.startswith("~/"):
        glob = str(Path.home().resolve()).casefold() + glob[1:]
    root = re.sub(r"([*?[])", r"[\1]", root)
    if "/" not in glob:
        return f"{root}/{glob}/*", f"{root}/*/{glob}/*"
    inside = f"{root}/{glob.removeprefix('./').lstrip('/')}/*"
    patterns = (inside, f"{glob}/*") if glob.startswith("/") else (inside,)
    # `**/` also stands for no folder at all.
    return (*patterns, *(pattern.replace("**/", "") for pattern in patterns if "**/" in pattern))


def _holds_private_key(path: Path) -> bool:
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return b"PRIVATE KEY-----" in file.read(_LONGEST_PEM)
    except OSError:
        return True
