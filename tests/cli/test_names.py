"""The command line, the Python API and the web app do the same things under the same names."""

import inspect
from typing import Unpack, get_args, get_origin

import pytest

import graphingest
from graphingest.calls import calls_of
from graphingest.errors import Remedy
from graphingest.web.design.hints import PAGES
from graphingest.web.routes import Action
from tests.support.messages import written_remedies
from tests.support.reference import SHARED, commands
from tests.support.web import web_client

COMMANDS = dict(commands())
# These choose how a terminal asks, reads or prints, or what Python says by the handle or the call.
TERMINAL_OPTIONS = {
    "--yes",
    "--accept",
    "--file",
    "--sparql-file",
    "--keys-from",
    "--brief",
    "--explain",
    "--saved",
    "--resend",
}
PYTHON_ONLY = {
    "scheduler": {"clock"},
    "store clean": {"policy"},
    "task add": {"source", "destinations", "storage"},
    "task set": {"destinations", "storage"},
    "task list": {"only"},
    "erase": {"keys"},
    "erasure lift": {"keys"},
    "explorer find": {"order", "unpublished"},
    "explorer instances": {"link"},
}
REPEATED = "allow_origin allowed_host class code column edition exclude_column exclude_job exclude_table facet folder job location member option parameter prefix query remove_column remove_job remove_member remove_table rename schema scope subclass table tag variable"
IRREGULAR = {"class": "classes", "prefix": "prefixes", "query": "queries", "subclass": "subclasses"}
# A form that adds to something or sets it is posted to that noun, and one page can split a command in two.
FORMS = "add-graphmart add-source add-task clear column-rules describe editions layers plan publish-all remove-job row-rules settings step suggest-keys uploads view-as"
# A step's settings, and the fields that only make up a form.
FORM_FIELDS = "old_password as_new keep_all links recency same_properties sources weights from_values normalise reads sparql to_values clone id new_queries on password rule rules runs server storage whole"


def options(command):
    return [
        each for each in command.params if each.param_type_name == "option" and each.opts[0] not in SHARED
    ]


def keywords_of(flag):
    """The keyword for an option, which is in the plural where the option repeats."""
    name = flag.removeprefix("--").removeprefix("no-").replace("-", "_")
    return [name, IRREGULAR.get(name, f"{name}s")] if name in REPEATED.split() else [name]


def keywords(function):
    """Its keyword-only parameters, and all the names that it takes."""
    parameters = inspect.signature(function).parameters.values()
    named = {each.name for each in parameters if each.kind is each.KEYWORD_ONLY}
    for each in parameters:
        if get_origin(each.annotation) is Unpack:
            named |= get_args(each.annotation)[0].__annotations__.keys()
    everything = named | {each.name for each in parameters}
    if everything & {"storage", "policy"}:
        everything |= graphingest.StoragePolicy.model_fields.keys()
    if "destinations" in everything:
        everything |= graphingest.Destinations.__annotations__.keys()
    return named, everything


def function_of(call, handles):
    return eval(call.replace("[...]", ".__getitem__").removesuffix("()"), handles)


@pytest.fixture
def handles(workspace, shop):
    return {
        "graphingest": graphingest,
        "workspace": workspace,
        "dataset": shop,
        "edition": "shop",
        "source": workspace.sources["shop"],
        "task": workspace.tasks["shop", "import-metadata"],
        "graphmart": workspace.graphmarts.create("mart", activate=False),
        "result": graphingest.QueryResult,
    }


def test_each_command_is_a_call_whose_keywords_are_its_options(handles):
    faults = []
    for name, command in COMMANDS.items():
        functions = [function_of(call, handles) for call in calls_of(name)]
        named, taken = (set().union(*each) for each in zip(*map(keywords, functions), strict=True))
        offered = {each.name for each in command.params}
        for option in options(command):
            offered |= (meant := set(keywords_of(option.opts[0])))
            if not meant & taken and option.opts[0] not in TERMINAL_OPTIONS:
                faults.append(f"Python lacks {name} {option.opts[0]}")
        faults += [f"{name} lacks {each}=" for each in named - offered - PYTHON_ONLY.get(name, set())]
    assert faults == []


def test_the_verbs_and_fields_of_forms_are_those_of_commands(workspace):
    verbs = {name.rpartition(" ")[2] for name in COMMANDS}
    fields = {
        keyword
        for each in COMMANDS.values()
        for option in options(each)
        for keyword in keywords_of(option.opts[0])
    }
    fields |= {parameter.name for each in COMMANDS.values() for parameter in each.params}
    with web_client(workspace) as client:
        app = client.application
    actions = {
        rule.rule: view
        for rule in app.url_map.iter_rules()
        if isinstance(view := app.view_functions[rule.endpoint], Action)
    }
    words = {rule.rpartition("/")[2] for rule in actions}
    given = {name[:-1] for view in actions.values() for name in view.parameters.model.model_fields}
    assert words - verbs == set(FORMS.split())
    assert given - fields == set(FORM_FIELDS.split())


def test_each_remedy_names_a_command_and_options_that_exist(handles):
    faults, found = [], list(written_remedies())
    flags = {name: {flag for each in one.params for flag in each.opts} for name, one in COMMANDS.items()}
    functions = {name: [function_of(call, handles) for call in calls_of(name)] for name in COMMANDS}
    taken = {name: set().union(*(keywords(each)[1] for each in functions[name])) for name in COMMANDS}
    for place, remedy in found:
        if "help" in remedy.options:
            commands = [name for name in COMMANDS if f"{name} ".startswith(f"{remedy.operation} ")]
        else:
            commands = [name for name in COMMANDS if remedy.operation in ("", name)]
        for keyword in remedy.options.keys() - {"help", "workspace", "json", "debug"}:
            flag = str(Remedy(**{keyword: remedy.options[keyword]})).split()[0]
            commands = [name for name in commands if flag in flags[name] and keyword in taken[name]]
        if not commands:
            faults.append(f"{place}: {remedy}")
    assert faults == [] and {"job set", "publish", ""} <= {remedy.operation for _, remedy in found}


def test_each_remedy_that_has_a_page_leads_to_it(workspace):
    with web_client(workspace) as client:
        urls = client.application.url_map.bind("")
    assert PAGES.keys() <= {remedy.operation for _, remedy in written_remedies()}
    assert [path for _, path in PAGES.values() if not urls.test(path.format(1, 1), "GET")] == []
