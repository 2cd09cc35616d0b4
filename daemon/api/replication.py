"""DAWA's replication API, under `/replikering`."""

from daemon.api.routing import Routes

routes = Routes()
