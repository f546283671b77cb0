"""Compiles a step's templates once, and fills them in for each of its orders."""

import re
from collections.abc import Iterator

from coordination.plans.errors import Location, Mistake, at
from coordination.plans.expanding.checks import CheckForm
from coordination.plans.expanding.expressions import Sandbox
from coordination.plans.expanding.templates import Template, Variables, mentioned
from coordination.plans.paths import Listing, check_spelling, checked, tidy
from coordination.plans.spec import Plan
from coordination.plans.spec.values import variable_name
from coordination.plans.waves import PlannedStep
from coordination.rules.cells import escape, is_literal, prefix, show
from coordination.rules.text import quote


class PathForm:
    """A path or a glob. A substituted value is literal: it can add no wildcard, and no folder to a cell."""

    def __init__(self, template: Template, snapshot: Listing) -> None:
        self.template, self.snapshot = template, snapshot
        self.shape = "x".join(template.texts)
        with at(*template.location):
            for text in template.texts[:-1]:
                check_spelling(text + "x")
            check_spelling(self.shape)
            checked(self.shape)

    def __call__(self, variables: Variables) -> str:
        pattern = self.template.render(variables, escape, rows=False)
        try:
            if "**" in pattern and _depths(pattern) != _depths(self.shape):
                raise ValueError(f"A blank value turns this into {quote(pattern)}.")
            checked(pattern)
        except ValueError as error:
            raise Mistake(f"{error}{self._use_filename(variables)}", *self.template.location) from None
        pattern = self.snapshot.real(pattern)
        return f"{pattern}/**" if self.template.texts[-1] and self.snapshot.is_folder(pattern) else pattern

    def _use_filename(self, variables: Variables) -> str:
        """Returns a sentence that names the filter, on the expression with the longest value."""
        if not self.template.expressions:
            return ""
        source, _ = max(self.template.expressions, key=lambda each: len(str(each[1](variables))))
        source = f"({source})" if " " in source else source
        return f" To make a safe file name of any value, write {{{{ {source}|filename }}}}."

    def reach(self) -> list[str]:
        """Returns patterns that cover whatever this path may become."""
        if not self.template.expressions:
            return [self({})]
        start = self.snapshot.real(escape(prefix(self.template.texts[0])))
        return [f"{start}*", f"{start}*/**"]


class StepForm:
    def __init__(self, plan: Plan, step: PlannedStep, sandbox: Sandbox, snapshot: Listing) -> None:
        self.step, self.sandbox, self.snapshot = step, sandbox, snapshot
        self.agent = plan.agents[step.spec.agent or ""]
        self._replies = any(plan.agents[name].only_replies for name in step.spec.agents)
        self.location = here = ("steps", step.position)
        spec = step.spec
        own_task = spec.task != plan.steps[step.position].task
        task_at = (*here, "compare", step.alternative, "task") if own_task else (*here, "task")
        self.task = self._template(spec.task, task_at)
        self.needs = [
            self._template(need, (*here, "needs", index))
            for index, need in enumerate(spec.needs)
            if "/" in need
        ]
        self.reads = [self._path(path, (*here, "reads", index)) for index, path in enumerate(spec.reads)]
        self.writes = [self._path(path, (*here, "writes", index)) for index, path in enumerate(spec.writes)]
        self.checks = [
            CheckForm(check, (*here, "checks", index), self._template, self._path)
            for index, check in enumerate(spec.checks)
        ]
        for location, text in self._never_templated(plan):
            if found := mentioned(text, spec.each):
                raise Mistake(_instead(found, location), *location)

    def cell(self, variables: Variables) -> list[str]:
        """Returns the patterns that one order may write."""
        patterns = [form(variables) for form in self.writes]
        for form, pattern in zip(self.writes, patterns, strict=True):
            if self.snapshot.is_folder(pattern):
                cause = f"{quote(show(pattern))} is a folder. To write inside it, end the path with '/'."
                raise Mistake(cause, *form.template.location)
        if self._replies and patterns and (len(patterns) > 1 or not is_literal(patterns[0])):
            cause = "The reply of a model without tools becomes one file, so name exactly one, with no glob."
            raise Mistake(cause, *self.location, "writes")
        return list(dict.fromkeys(patterns))

    def _template(self, source: str, location: Location) -> Template:
        return Template(source, self.step.spec.each, self.sandbox, location)

    def _path(self, source: str, location: Location) -> PathForm:
        return PathForm(self._template(tidy(source), location), self.snapshot)

    def _never_templated(self, plan: Plan) -> Iterator[tuple[Location, str]]:
        """Yields the location and text of each key in which {{ }} is not filled in."""
        spec = self.step.spec
        for name in spec.agents:
            here, agent = ("agents", name), plan.agents[name]
            yield (*here, "command"), agent.command or ""
            yield (*here, "instructions"), agent.instructions
            yield (*here, "args"), " ".join(agent.args)
            yield from (((*here, "env", key), value) for key, value in agent.env.items())
        yield from ((("env", name), value) for name, value in plan.env.items())
        yield (*self.location, "review", "ask"), spec.review.ask if spec.review else ""
        yield (*self.location, "improve", "score"), spec.improve.score if spec.improve else ""
        for index, check in enumerate(spec.checks):
            yield (*self.location, "checks", index, "run"), check.run or ""


def _depths(pattern: str) -> int:
    return pattern.split("/").count("**")


def _instead(found: re.Match[str], location: Location) -> str:
    """Returns advice on what to use in place of a variable that is not filled in at this location."""
    if location[-1] in ("instructions", "ask", "args"):
        return f"{{{{ {found[1]} }}}} is not filled in here. Use it in the step's task."
    name = variable_name(found[1], found[2] or found[3])
    instead = f'"${name}"' if name else "the JSON file at $WAVECARD_VARS"
    return f"Commands and their environment are never templated. For {{{{ {found[1]} }}}}, use {instead}."
