"""Drives a tab of the dashboard, as the fixture `open_tab` gives it."""


def rerun(tab, **options):
    tab.run(**options)
    tab.until()


def type_into(tab, name, old, new):
    text = tab.kernels.draft.files[name].text
    assert old in text
    tab.kernels.edit(tab.kernels.draft.key, name, text.replace(old, new) if old else new)
