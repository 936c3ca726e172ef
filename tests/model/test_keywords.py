import pickle

import pytest

from shardwright import UsageError
from shardwright.model.keywords import with_keywords


@pytest.mark.parametrize(
    ("flags", "keywords"),
    [
        ("Add --on-error skip.", 'Add on_error="skip".'),
        ("Add --overwrite, or --no-geometry.", "Add overwrite=True, or geometry=False."),
        ("--take asks for 5. Add --take N.", "take= asks for 5. Add take=N."),
        ("--no-wrap needs --concat-tokens 2048.", "no_wrap=True needs concat_tokens=2048."),
        ("Try --shard-size 1GB (--to files).", 'Try shard_size="1GB" (to="files").'),
        ("--append all of it", "append=True all of it"),
        ("Add --step 'drop(members=\"a\")'.", "Add steps=['drop(members=\"a\")']."),
        ("Add --step quality.", "Add steps=['quality']."),
        (
            "Use --source shape_folder, or --attributes none.",
            'Use source="shape_folder", or attributes="none".',
        ),
        ("Name one with --source NAME.", "Name one with source=NAME."),
        ("It's `tar --sort name`, the id 'a --b' and a--b/--c.", None),
    ],
)
def test_flags_become_keywords(flags, keywords):
    assert with_keywords(flags) == (keywords or flags)


def test_an_error_keeps_both_spellings_on_its_way_from_a_worker():
    error = UsageError("Add --overwrite.")
    error.add_note("Or --append.")
    error = pickle.loads(pickle.dumps(error))
    assert (str(error), error.__notes__) == ("Add overwrite=True.", ["Or append=True."])
    assert (error.args[0], error.flag_notes) == ("Add --overwrite.", ("Or --append.",))
