"""The gathered evidence, with the look-ups that several rules need."""

import re
from collections import defaultdict


def grouped(rows, field):
    groups = defaultdict(list)
    for row in rows:
        groups[row[field]].append(row)
    return groups


class Evidence:
    def __init__(self, gathered):
        self.__dict__.update(gathered)
        self.logged = grouped(self.journal, "kind")
        self.queue = {queue["id"]: queue for queue in self.queues}
        self.project = {project["id"]: project for project in self.projects}
        self.steps_of = grouped(self.steps, "queue")
        self.runs_of = grouped(self.runs, "step")

    def sent(self, route):
        """The changes that were asked for, however they ended. `N` in the route is an id, which is then their `id`."""
        pattern = re.compile(route.replace("N", r"(\d+)"))
        found = ((each, pattern.fullmatch(f"{each['method']} {each['path']}")) for each in self.logged["request"])
        return [each | {"id": int(match[1]) if match.groups() else None} for each, match in found if match]

    def acknowledged(self, route):
        return [each for each in self.sent(route) if each["status"] and each["status"] < 300]

    def remote_of(self, queue):
        return self.remotes[self.project[queue["project_id"]]["name"]]

    def landed(self, kind=None):
        return [queue for queue in self.queues if queue["outcome"] == "landed" and kind in (None, queue["kind"])]

    def steps_used(self, queue):
        return sum(step["charged"] or step["state"] == "running" for step in self.steps_of[queue])

    def in_the_storm(self, moment):
        return self.logged["storm"][0]["at"] <= moment <= self.logged["calm"][0]["at"]
