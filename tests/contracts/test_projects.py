"""A project's settings are declared as they are typed, as they are shown, and as a sandbox gets them."""

from domo_contracts.orders import Terms
from domo_contracts.projects import Project, ProjectSettings


def defaults(model):
    return {name: field.default for name, field in model.model_fields.items() if not field.is_required()}


def test_every_setting_is_shown():
    assert set(Project.model_fields) - set(ProjectSettings.model_fields) == {"id", "name", "repo", "created_at"}
    assert set(ProjectSettings.model_fields) <= set(Project.model_fields)


def test_a_setting_has_one_default():
    typed, shown, terms = defaults(ProjectSettings), defaults(Project), defaults(Terms)
    del shown["forge"]  # It follows from the repository.
    del terms["cache_generation"]  # It is not a setting.

    assert {name: typed[name] for name in shown} == shown
    assert {name: typed[name] for name in terms} == terms
