//! What keeps a box alive: a breadth-first search from all variables, along every reference that has a count.

use foldhash::HashSet;
use nyash_kernel::{ClassId, Tag, Value};

use crate::{Part, Viewer};

const MAX_CHAINS: usize = 10;
/// A longer chain is shown by its two ends.
const MAX_LINKS: usize = 24;

pub(crate) struct Root {
    pub part: Part,
    /// Such as "a global".
    pub home: String,
}

/// A box that has been reached, by that reference of an earlier node or else from that root.
struct Node {
    value: Value,
    parent: Option<usize>,
    position: usize,
}

pub(crate) fn search(viewer: Viewer, roots: Vec<Root>, value: &Value) -> Vec<String> {
    let target = if value.class() == ClassId::WEAK { viewer.session.upgrade(value) } else { value.clone() };
    let Some(wanted) = target.identity() else {
        return vec![format!("{} is not on the heap, so nothing holds it", viewer.summary(&target))];
    };
    let (mut nodes, mut ends, mut seen) = (Vec::new(), Vec::new(), HashSet::default());
    let (mut parent, mut held) = (None, roots.iter().map(|root| root.part.value.clone()).collect::<Vec<_>>());
    while ends.len() <= MAX_CHAINS {
        for (position, value) in held.into_iter().enumerate() {
            match value.identity() {
                Some(identity) if identity == wanted => ends.push(Node { value, parent, position }),
                Some(identity) if value.tag() != Tag::Text && seen.insert(identity) => {
                    nodes.push(Node { value, parent, position });
                }
                _ => {}
            }
        }
        let next = parent.map_or(0, |parent| parent + 1);
        let Some(node) = nodes.get(next) else { break };
        (parent, held) = (Some(next), references(viewer, &node.value));
    }
    let mut lines: Vec<_> =
        ends.iter().take(MAX_CHAINS).map(|end| chain(viewer, &roots, &nodes, end)).collect();
    if ends.is_empty() {
        lines.push(
            "no variable leads to it: it is held by an unfinished expression or loop, by the library, or by a cycle that waits \
             for the collector"
                .into(),
        );
    } else if ends.len() > MAX_CHAINS {
        lines.push("... and more".into());
    }
    lines
}

/// They are named only for a chain that is shown, by [`link`].
fn references(viewer: Viewer, value: &Value) -> Vec<Value> {
    if let Some(list) = value.as_list() {
        list.iter().collect()
    } else if let Some(map) = value.as_map() {
        map.iter().flat_map(<[Value; 2]>::from).collect()
    } else if value.tag() == Tag::Native {
        value.items().into_iter().flatten().chain(others(value)).collect()
    } else if value.class() == ClassId::WEAK {
        Vec::new()
    } else {
        viewer.fields(value).into_iter().map(|field| field.value).collect()
    }
}

/// What a provider's box holds beside its items.
fn others(value: &Value) -> Vec<Value> {
    let items: HashSet<_> = value.items().iter().flatten().map(Value::identity).collect();
    value.held().into_iter().filter(|held| !items.contains(&held.identity())).collect()
}

fn link(viewer: Viewer, holder: &Value, position: usize) -> Part {
    if holder.as_list().is_some() {
        viewer.items(holder, position..position + 1).remove(0)
    } else if let Some((key, value)) = holder.as_map().and_then(|map| map.iter().nth(position / 2)) {
        if position.is_multiple_of(2) { Part::inner("a key", key) } else { viewer.entry(&key, value) }
    } else if holder.tag() == Tag::Native {
        Part::inner(format!("inside the {}", viewer.type_name(holder)), Value::NULL)
    } else {
        viewer.fields(holder).swap_remove(position)
    }
}

fn chain(viewer: Viewer, roots: &[Root], nodes: &[Node], end: &Node) -> String {
    let mut path: Vec<_> = std::iter::successors(Some(end), |node| Some(&nodes[node.parent?])).collect();
    path.reverse();
    let (root, links) = (&roots[path[0].position], path.len() - 1);
    let mut text = root.part.name.clone();
    for (at, pair) in path.windows(2).enumerate() {
        if at < MAX_LINKS / 2 || at + MAX_LINKS / 2 >= links {
            let link = link(viewer, &pair[0].value, pair[1].position);
            text += &link.access.unwrap_or_else(|| format!(".<{}>", link.name));
        } else if at == MAX_LINKS / 2 {
            text += &format!(".<{} more>", links - MAX_LINKS);
        }
    }
    format!("{text}, from {}", root.home)
}
