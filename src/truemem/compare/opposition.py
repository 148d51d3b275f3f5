"""Two claims, one of which denies or turns down what the other affirms."""

from truemem.compare.claims import Claim, are_alternatives
from truemem.compare.difference import Difference, is_negative_of, precedence, telling
from truemem.compare.lexicon import Marker, word_class
from truemem.compare.substitution import is_chosen, narrows
from truemem.compare.tokens import Form, Term
from truemem.models import Relation

M = Marker
_NAMED = (Form.TOOL, Form.NAME, Form.LITERAL)
_MOST_DETAILS = 3


def denial(diff: Difference) -> Relation:
    """Judge two claims of opposite polarity."""
    new, old = diff.new, diff.old
    added, missing = telling(diff.added, diff.shared), telling(diff.missing, diff.shared)
    if len(added) == len(missing) == 1 and _are_opposites(added[0], missing[0]):
        is_plain = (new.markers | old.markers).isdisjoint((M.WAIVED, M.MAY, M.DROP))
        return Relation.DUPLICATE if is_plain and is_chosen(added[0], new) else Relation.COMPLEMENT
    if not telling(diff.shared) or (added and missing):
        return Relation.COMPLEMENT
    if _bans_something_else(diff):
        return Relation.COMPLEMENT
    if not added and not missing:
        return Relation.CONFLICT if _are_in_one_order(new, old) else Relation.COMPLEMENT
    extra = added or missing
    if any(term.key == "except" or term.lead is M.WITHOUT for term in extra) or len(extra) > _MOST_DETAILS:
        return Relation.COMPLEMENT
    # What the old claim "uses" is a name, whether or not a list holds it.
    is_named = any(term.form in _NAMED or (term.lead is M.USE and not term.modifies) for term in _shared_in(old, diff))
    is_specific = is_named or len(telling(diff.shared)) > 1
    if added:
        # The newer one is narrower: an exception, unless it says that the rule has changed.
        if not is_specific or not (new.changed or (len(added) == 1 and not narrows(added))):
            return Relation.COMPLEMENT
        return Relation.CONFLICT if new.changed and not new.negated and not narrows(added) else Relation.UNSURE
    if new.negated and new.changed and _picks_another_tool(missing):
        return Relation.UNSURE
    if new.negated and new.changed:
        return Relation.CONFLICT if is_specific or len(diff.missing) == 1 else Relation.UNSURE
    if new.negated and any(
        term.form is Form.TOOL and is_chosen(term, old) for term in old.terms if term.key in new.keys
    ):
        return Relation.CONFLICT
    if new.negated and is_specific and missing[0].form is Form.NUMBER and missing[1:] in ([], [missing[0].modifies]):
        # "Wrap at 100 columns", and then "never wrap".
        return Relation.CONFLICT
    if is_specific and len(missing) == 1:
        return Relation.CONFLICT if new.changed or not narrows(missing) else Relation.UNSURE
    return Relation.UNSURE if is_specific and new.changed else Relation.COMPLEMENT


def _picks_another_tool(missing: list[Term]) -> bool:
    """Giving up Netlify does not end "we use Astro and deploy to Netlify"."""
    return any(term.form is Form.TOOL and term.lead not in (M.FOR, M.IN) for term in missing)


def _bans_something_else(diff: Difference) -> bool:
    """With one word in common, "never run terraform apply" says nothing against "we use Terraform"."""
    if len(telling(diff.shared)) > 1:
        return False
    own = diff.added if diff.new.negated else diff.missing
    implied = {key for term in diff.shared for role in term.roles for key in role.implied}
    is_lifted = diff.new.changed and not diff.new.negated
    return not is_lifted and any(
        term.key not in word_class("doing", "whole") and term.key not in implied for term in own
    )


def _are_opposites(one: Term, other: Term) -> bool:
    is_listed = any(role.binary and role in other.roles for role in one.roles)
    return is_listed or is_negative_of(one, other) or is_negative_of(other, one)


def _shared_in(claim: Claim, diff: Difference) -> list[Term]:
    return [term for term in telling(claim.terms) if term.key in diff.new.keys and term.key in diff.old.keys]


def rejection(diff: Difference) -> Relation | None:
    """Judge two affirmative claims if either turns down what the other picks."""
    new, old = diff.new, diff.old
    overturned = _picked(new.rivals, new, old)
    revived = _picked(old.rivals, old, new)
    if not overturned and not revived:
        return None
    if not (overturned and revived):
        # A ranking of two things says nothing about a third.
        if new.rivals and old.rivals and M.PREFER in new.markers and not new.changed:
            return Relation.UNSURE if overturned else Relation.COMPLEMENT
        is_tool = any(term.form is Form.TOOL for term in overturned)
        if is_tool and not new.changed and not any(is_chosen(term, old) for term in overturned):
            return Relation.COMPLEMENT
        if any(are_alternatives(term, other) for term in diff.shared for other in overturned or revived):
            return Relation.COMPLEMENT
        if overturned and not telling(diff.added):
            # The old claim names both things, and may already say the same.
            return Relation.UNSURE
        if any(_is_only_mentioned(term, old if overturned else new, diff) for term in overturned or revived):
            return Relation.COMPLEMENT
    rivals = {term.key for term in (*new.rivals, *old.rivals)}
    known = [*new.rivals, *old.rivals, *diff.shared]
    added, missing = (
        [term for term in telling(terms, known) if term.key not in rivals] for terms in (diff.added, diff.missing)
    )
    if not revived:
        added = _without_choice(added, overturned)
    if not overturned:
        missing = _without_choice(missing, revived)
    is_named = any(term.form in _NAMED for term in overturned)
    if added and missing:
        return Relation.UNSURE if is_named and new.changed and not narrows(added) else Relation.COMPLEMENT
    if added and narrows(added):
        return Relation.UNSURE if new.changed else Relation.COMPLEMENT
    if overturned and _picks_another_tool(missing):
        return Relation.UNSURE
    if overturned and revived:
        return Relation.CONFLICT
    if not overturned:
        is_plain = not added and all(is_chosen(term, new) for term in revived)
        return Relation.CONFLICT if is_plain and not missing else Relation.UNSURE if is_plain else Relation.COMPLEMENT
    is_certain = is_named and new.changed
    if len(missing) > (_MOST_DETAILS if is_certain else 1) or (added and not new.changed):
        return Relation.UNSURE if is_named and new.changed else Relation.COMPLEMENT
    if missing and not new.changed and (narrows(missing) or not telling(diff.shared)):
        return Relation.UNSURE
    if not is_named and not telling(diff.shared) and missing:
        return Relation.UNSURE if overturned[0].roles else Relation.COMPLEMENT
    return Relation.CONFLICT


def _is_only_mentioned(term: Term, claim: Claim, diff: Difference) -> bool:
    """A plain word that is the subject of a claim, or describes something of its own, is not a thing picked."""
    if term.form is not Form.WORD or telling(diff.shared):
        return False
    is_subject = term is claim.terms[0] and term.lead is None and len(claim.terms) > 1
    return is_subject or (not term.roles and term.modifies is not None)


def _picked(rivals: list[Term], by: Claim, other: Claim) -> list[Term]:
    """The other claim's terms for what this one turns down, if it picks all of it."""
    keys = {term.key for term in telling(rivals) or rivals} - by.keys
    named = {term.key for term in rivals if term.form in (Form.TOOL, Form.NUMBER)} - by.keys
    return [term for term in other.terms if term.key in keys] if (named or keys) <= other.keys else []


def _without_choice(terms: list[Term], replaced: list[Term]) -> list[Term]:
    """The terms less the thing picked in place of the replaced one."""
    chosen = [term for term in terms if any(are_alternatives(term, other) for other in replaced)]
    if not chosen:
        leads = {M.TO, M.USE, M.PREFER, M.WITH, M.REPLACED, M.IS, *(term.lead for term in replaced if term.lead)}
        chosen = [term for term in terms if term.lead in leads] or [term for term in terms if term.lead is None][-2:]
    keys = {term.key for term in chosen}
    return [term for term in terms if term.key not in keys and term.unit not in keys]


def _are_in_one_order(new: Claim, old: Claim) -> bool:
    ours, theirs = precedence(new), precedence(old)
    if ours and theirs:
        return not ours.isdisjoint(theirs)
    ordered, plain = (new, old) if ours else (old, new)
    is_lack = M.WITHOUT in ordered.markers and (ordered.negated or M.WAIVED in plain.markers)
    return ours == theirs or is_lack
