"""Node labels. Each is an exclusive partition, and so a dedicated pool."""

from windlass.importers import values
from windlass.importers.draft import Draft
from windlass.importers.pools import Layout
from windlass.importers.source import Setting
from windlass.importers.yarn.reader import Tree, YarnQueue
from windlass.policy.refusal import listed

DEFAULT, ACCESSIBLE = "default-node-label-expression", "accessible-node-labels"


def labels_of(tree: Tree) -> list[str]:
    """Every label that the file names, in a value or in a key such as accessible-node-labels.GPU.capacity."""
    found = []
    for queue in (tree.root, *tree.queues):
        for key, setting in queue.settings.items():
            if key in (DEFAULT, ACCESSIBLE):
                found += values.words(setting.value)
            elif key.startswith(f"{ACCESSIBLE}."):
                found.append(key.split(".")[1])
    return [label for label in dict.fromkeys(found) if label != "*"]


def _pool(layout: Layout, setting: Setting, label: str) -> Draft:
    pool = layout.with_property(setting, label)
    pool.set("dedicated", True)
    layout.select_by_label(setting, pool, f'The file does not say which nodes have the label "{label}"')
    return pool


def _keep_to_default(layout: Layout, leaf: YarnQueue, draft: Draft, default: Setting) -> None:
    layout.bind(default, draft, [_pool(layout, default, default.value)])
    for key, side in (("capacity", "guarantee"), ("maximum-capacity", "maximum")):
        if (setting := leaf.settings.get(key)) and draft.get(f"capacity.{side}"):
            setting.warn("In YARN this was a share of the unlabelled nodes. Here it is of the default label's nodes.")


def translate_labels(layout: Layout, leaf: YarnQueue, draft: Draft, known: list[str]) -> None:
    default, accessible = leaf.inherited(DEFAULT), leaf.inherited(ACCESSIBLE)
    if accessible and accessible is leaf.lineage()[-1].settings.get(ACCESSIBLE):
        accessible.not_needed("root had every label, whatever its own list said")
        accessible = None
    for key, setting in ((DEFAULT, default), (ACCESSIBLE, accessible)):
        if setting and not setting.value:
            draft.leave_unset(setting, "nodePools", "it names no label", overrides=leaf.overrides(key))
    labels = values.words(accessible.value) if accessible else []
    every = "*" in labels
    if default and default.value:
        _keep_to_default(layout, leaf, draft, default)
        if accessible and (every or default.value in labels):
            accessible.translated(draft.field("nodePools"))
        elif accessible:
            default.warn(f"YARN refused a default label that is not among the queue's {ACCESSIBLE}. Here it holds.")
        if accessible and any(label != default.value for label in (known if every else labels)):
            accessible.unsupported("the queue keeps to the nodes of its default label")
    elif accessible and every and known:
        accessible.unsupported(f"jobs cannot ask for {listed(known)} until the queue's nodePools has those pools")
    elif accessible and every:
        accessible.not_needed("the file names no label")
    elif accessible and labels:
        layout.bind(accessible, draft, [*layout.every_node, *(_pool(layout, accessible, label) for label in labels)])
        accessible.warn("Here any job in the queue may land on labelled nodes. A job asks for them as a property.")
