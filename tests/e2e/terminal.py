"""A fairslice command at a terminal, as over ssh."""

import fcntl
import os
import select
import signal
import struct
import termios

from harness import TIMEOUT_S, wait_until


def take_terminal():
    os.setsid()
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    # A shell that has put the tests in the background has them ignore it.
    signal.signal(signal.SIGINT, signal.SIG_DFL)


class Terminal:
    def __init__(self, sandbox, *args, size=(24, 80), env=None, start=None, **options):
        self.fd, self.line = os.openpty()
        self.resize(*size)
        os.fchown(self.line, options.get("user", -1), -1)
        self.settings = termios.tcgetattr(self.line)
        self.child = (start or sandbox.popen)(
            *args, stdin=self.line, stdout=self.line, stderr=self.line, preexec_fn=take_terminal,
            env={"TERM": "xterm", **(env or {})}, **options)
        self.unread = b""

    def resize(self, rows, columns):
        fcntl.ioctl(self.fd, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def read(self):
        while select.select([self.fd], [], [], 0.005)[0]:
            self.unread += os.read(self.fd, 65536)
        return self.unread

    def expect(self, text):
        """Returns what was shown since the last call, up to `text`."""
        try:
            wait_until(lambda: text.encode() in self.read(), timeout=TIMEOUT_S / 2)
        except AssertionError:
            raise AssertionError(f"no {text!r} in {self.unread[-1500:]!r}") from None
        before, _, self.unread = self.unread.partition(text.encode())
        return before.decode(errors="replace")

    def type(self, text):
        os.write(self.fd, text.encode())

    def wait_until_raw(self):
        wait_until(lambda: not termios.tcgetattr(self.line)[3] & termios.ICANON, "raw mode")

    def hang_up(self):
        os.close(self.fd)
        os.close(self.line)
        self.child.wait(TIMEOUT_S)

    def status(self):
        """Waits for the command, which must leave the terminal as it found it."""
        wait_until(lambda: self.read() is not None and self.child.poll() is not None)
        self.read()
        assert termios.tcgetattr(self.line) == self.settings
        return self.child.returncode
