"""Real git repositories for tests."""

import os
import subprocess

# Whoever runs the tests may sign commits, or rewrite URLs.
_PLAIN = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_SYSTEM": os.devnull}


def git(folder, *arguments):
    who = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    command = ["git", "-C", folder, *who, *arguments]
    subprocess.run(list(map(str, command)), check=True, capture_output=True, env=os.environ | _PLAIN)


def repository(folder, remote=None):
    folder.mkdir(parents=True)
    git(folder, "init", "--initial-branch", "main")
    git(folder, "commit", "--allow-empty", "--message", "Start")
    if remote:
        git(folder, "remote", "add", "origin", remote)
    return folder


def worktree(of, folder):
    git(of, "worktree", "add", folder)
    return folder


def clone(of, folder):
    git(of, "clone", of, folder)
    return folder
