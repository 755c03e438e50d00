"""The network between earmark and the tests' PostgreSQL, with faults on request."""

import select
import socket
import threading


class Relay:
    def __init__(self, server):
        self.target = ("127.0.0.1", server.port)
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.peers = {}
        self.silent = False  # passes nothing on, either way
        self.cut_at = None  # closes the connection that carries these bytes, in their place
        self.once_past = b""  # but only if it has carried these
        self.blocks_left = None  # closes the connection in place of the block that uses this up
        self.marked = set()
        self.closing = False
        self.thread = threading.Thread(target=self.run)

    def __enter__(self):
        self.thread.start()
        return self

    def __exit__(self, *exception):
        self.closing = True
        self.thread.join()
        for end in self.listener, *self.peers:
            end.close()

    def carry(self, url):
        return url.replace(f":{self.target[1]}/", f":{self.listener.getsockname()[1]}/")

    def accept(self):
        near, far = self.listener.accept()[0], socket.create_connection(self.target)
        self.peers.update({near: far, far: near})
        for end in near, far:
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def forward(self, end):
        """Returns whether the connection lives on."""
        try:
            block = end.recv(65536)
            if block and self.blocks_left:
                self.blocks_left -= 1
                if not self.blocks_left:
                    return False
            if self.cut_at and self.once_past in block:
                self.marked |= {end, self.peers[end]}
            if self.cut_at and self.cut_at in block and end in self.marked:
                self.cut_at = None
                return False
            if not self.silent:
                self.peers[end].sendall(block)
            return bool(block)
        except OSError:
            return False

    def run(self):
        while not self.closing:
            for end in select.select([self.listener, *self.peers], [], [], 0.05)[0]:
                if end is self.listener:
                    self.accept()
                elif end in self.peers and not self.forward(end):
                    self.peers.pop(self.peers[end]).close()
                    self.peers.pop(end).close()
