"""What every request pays for truemem before anything is remembered."""

from truemem import TrueMem
from truemem.context.render import tokens


def test_the_block_of_an_empty_store_is_under_240_tokens(project):
    with TrueMem() as memory:
        block = memory.context("hello", project=project, session="s").standing
    # The notes' folder is named in it, and a test's home has a longer path than anybody's.
    before, _, rest = block.partition("Memory dir: ")
    after = rest.partition("\n")[2]
    assert "## Memory Rules" in after
    assert tokens(f"{before}Memory dir: C:/Users/firstname.lastname/.config/opencode/memory\n{after}") < 240


def test_a_block_says_how_to_use_memories_only_if_there_are_some(project):
    with TrueMem() as memory:
        assert "Follow the rules in it" not in memory.context("hello", project=project, session="s").standing
        memory.remember("Never use var")
        assert "Follow the rules in it" in memory.context("hello", project=project, session="t").standing
