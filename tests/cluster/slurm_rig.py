"""Debian's Slurm on loopback: three nodes of different emulated types, each with its daemon."""

import json
import os
import pwd
import socket
from pathlib import Path

from rig import wait_until
from servers import Servers, free_port

NODES = {"n1": ("a100", 40), "n2": ("v100", 16), "n3": ("k80", 12)}
# Slurm needs accounts that exist, and these do on every Debian.
USERS = ("daemon", "bin", "games")


class Slurm(Servers):
    def start_all(self, hook):
        """`hook` is "spank" or "prolog"."""
        self.env["SLURM_CONF"] = str(self.folder / "slurm.conf")
        self.work = self.folder / "work"
        self.work.mkdir()
        self.work.chmod(0o1777)
        self._copy_plugins()
        self._configure(hook)
        key = self.folder / "munge.key"
        key.write_bytes(os.urandom(128))
        key.chmod(0o600)
        self.start(["munged", "--foreground", "--force", f"--socket={self.folder}/munge",
                    f"--key-file={key}", "--pid-file=munge.pid", "--seed-file=munge.seed"])
        wait_until((self.folder / "munge").exists, "munged")
        self.start(["slurmctld", "-D"])
        self.daemons = {node: self.start_node_daemon(node) for node in NODES}
        for node in NODES:
            self.start(["slurmd", "-D", "-N", node])
        wait_until(lambda: self.run("sinfo", "-hNo", "%t", check=False).stdout.split()
                   == ["idle"] * 3, "the nodes")

    def start_node_daemon(self, node):
        return self.start_daemon(node, f"{NODES[node][0]}:2",
                                 f"cluster = slurm\nnode_name = {node}\n")

    def _copy_plugins(self):
        plugins = self.folder / "plugins"
        plugins.mkdir()
        for plugin in Path("/usr/lib").glob("*/slurm-wlm/*.so"):
            if "cgroup" not in plugin.name and "pmix" not in plugin.name:
                (plugins / plugin.name).symlink_to(plugin)
        self.run("cc", "-shared", "-fPIC", Path(__file__).with_name("cgroup_stub.c"), "-o",
                 plugins / "cgroup_none.so")

    def _configure(self, hook):
        here, host = self.folder, socket.gethostname().partition(".")[0]
        for index in range(2):
            (here / f"gpu{index}").symlink_to(os.devnull)
        (here / "cgroup.conf").write_text("CgroupPlugin=cgroup/none\n")
        (here / "gres.conf").write_text("AutoDetect=off\n" + "".join(
            f"NodeName={node} Name=gpu Type={kind} File={here}/gpu[0-1]\n"
            f"NodeName={node} Name=shard Count=200\n" for node, (kind, _) in NODES.items()))
        (here / "plugstack.conf").write_text(
            f"required {self.private}/spank-fairslice.so {here}/%n.socket\n" * (hook == "spank"))
        (here / "prolog").write_text(
            f"#!/bin/sh\nexec {self.program} slurm prolog {here}/%n.socket\n")
        (here / "prolog").chmod(0o755)
        settings = {
            "ClusterName": "test", "SlurmctldHost": f"{host}(127.0.0.1)", "SlurmUser": "root",
            "SlurmctldPort": free_port(), "CommunicationParameters": "NoCtldInAddrAny,NoInAddrAny",
            "AuthInfo": f"socket={here}/munge,cred_expire=5", "PluginDir": here / "plugins",
            "PlugStackConfig": here / "plugstack.conf", "StateSaveLocation": here / "slurm-state",
            "SlurmdSpoolDir": here / "spool-%n", "SlurmctldPidFile": here / "ctld.pid",
            "SlurmdPidFile": here / "%n.pid", "ProctrackType": "proctrack/pgid",
            "TaskPlugin": "task/none", "MpiDefault": "none", "MailProg": "/bin/true",
            "SelectType": "select/cons_tres", "SelectTypeParameters": "CR_CPU",
            "SlurmdParameters": "config_overrides", "ReturnToService": 2, "KillWait": 5,
            "SchedulerParameters": "batch_sched_delay=0,sched_interval=1,bf_interval=1,"
                                   "sched_min_interval=0", "GresTypes": "gpu,shard",
            **({"TaskProlog": here / "prolog"} if hook == "prolog" else {})}
        (here / "slurm.conf").write_text(
            "".join(f"{key}={value}\n" for key, value in settings.items()) + "".join(
                f"NodeName={node} NodeHostname={host} NodeAddr=127.0.0.1 Port={free_port()} "
                f"CPUs=16 Gres=gpu:{kind}:2,shard:200 Features={kind},gpumem{gib}g\n"
                for node, (kind, gib) in NODES.items())
            + "PartitionName=all Nodes=ALL Default=YES\n")

    def as_user(self, user, *command, **options):
        account = pwd.getpwnam(user)
        return self.run(*command, user=account.pw_uid, group=account.pw_gid, extra_groups=[],
                        cwd=self.work, **options)

    def sbatch(self, script, *options, user=USERS[0], env=None):
        return self.as_user(user, "sbatch", "--parsable", "--open-mode=append", *options, "--wrap",
                            script, env=env).stdout.strip()

    def output(self, job):
        path = self.work / f"slurm-{job}.out"
        return path.read_text() if path.exists() else ""

    def jobs(self):
        """By id, the (user, state, node, reason, features) of those that have not ended."""
        lines = self.run("squeue", "-ho", "%i|%u|%t|%N|%r|%f").stdout.splitlines()
        return {line.split("|")[0]: tuple(line.split("|", 5)[1:]) for line in lines}

    def wait(self, job):
        wait_until(lambda: job not in self.jobs(), f"job {job}", 100)
        return self.output(job)

    def ask(self, node, *words):
        return json.loads(self.run("fairslice", *words, "--json",
                                   env={"FAIRSLICE_SOCKET": str(self.socket(node))}).stdout)

    def control(self, *options):
        return self.serve(["slurm", "--state-dir", self.folder / "ledger", "--poll=0.3s", *options],
                          word="steering")

    def clear(self):
        self.run("scancel", "--partition=all", check=False)
        wait_until(lambda: not self.jobs(), "the queue to empty")
