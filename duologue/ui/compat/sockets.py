"""Streamlit makes its socket in a way that stops asyncio from switching Nagle's algorithm off."""

import os
import socket

import psutil


def send_without_delay() -> None:
    """Call once the port is open. Otherwise a small write can wait 40 ms for the last."""
    for each in psutil.Process().net_connections("tcp"):
        if each.status == psutil.CONN_LISTEN and each.fd >= 0:  # Windows gives none.
            with socket.socket(fileno=os.dup(each.fd)) as listener:
                listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
