"""Python options in messages are translated to flags."""

from salib_kernel.cli.messages import replace_options_with_flags


def test_replace_options_with_flags_leaves_quoted_names_unchanged():
    message = "Input 'max_order' needs max_order=3 in problem['kinds']."

    assert replace_options_with_flags(message) == "Input 'max_order' needs --max-order 3 in --kind."
