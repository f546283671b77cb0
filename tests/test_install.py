from scripts.install import read_settings, uv_variables


def test_uv_is_given_the_indexes_that_pip_would_use():
    listing = """\
:env:.find-links='/wheels /more'
download.index-url='https://downloads.example/simple'
global.extra-index-url='\\nhttps://one.example/simple\\nhttps://two.example/simple?key=1'
global.find-links='/overridden'
global.index-url='https://overridden.example/simple'
global.progress-bar='off'
install.index-url='https://ana:secret@mirror.example/simple'
"""
    assert uv_variables(read_settings(listing)) == {
        "UV_INDEX_URL": "https://ana:secret@mirror.example/simple",
        "UV_EXTRA_INDEX_URL": "https://one.example/simple https://two.example/simple?key=1",
        "UV_FIND_LINKS": "/wheels,/more",
    }


def test_a_setting_that_uv_cannot_be_given_leaves_the_work_to_pip():
    assert uv_variables(read_settings("")) == {}
    assert uv_variables(read_settings(":env:.no-index='1'\n")) is None
