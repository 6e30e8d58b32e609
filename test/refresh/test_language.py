"""Text search configurations, dictionaries and collations that change under a model."""
import pytest

WORDS = "ALTER TEXT SEARCH CONFIGURATION words ALTER MAPPING FOR asciiword WITH english_stem"
STOP = "ALTER TEXT SEARCH DICTIONARY plain (stopwords = english)"


@pytest.fixture
def notes(db):
    db.execute("""
        CREATE TEXT SEARCH DICTIONARY plain (TEMPLATE = simple);
        CREATE TEXT SEARCH CONFIGURATION words (COPY = simple);
        ALTER TEXT SEARCH CONFIGURATION words ALTER MAPPING FOR asciiword WITH plain;
        SET default_text_search_config = 'public.words';
        CREATE TABLE notes AS SELECT 'the running dogs' AS body, 'words'::regconfig AS language;
        CREATE FUNCTION opaque(text) RETURNS text IMMUTABLE LANGUAGE plpgsql
            AS $$ BEGIN RETURN TO_TSVECTOR('public.words', $1); END $$;
        CREATE FUNCTION standard(text) RETURNS text IMMUTABLE RETURN to_tsvector('words', $1)""")
    return db


@pytest.mark.parametrize("expression, change", [
    ("to_tsvector('words', body)", WORDS), ("to_tsvector('words', body)", STOP), ("to_tsvector(body)", WORDS),
    ("to_tsvector(language, body)", STOP), ("body @@ 'dog'::tsquery", WORDS),
    ("ts_lexize('plain', left(body, 3))", STOP), ("opaque(body)", WORDS), ("standard(body)", STOP),
])
def test_a_model_follows_its_text_search_objects(notes, expression, change):
    query = f"SELECT {expression} AS found FROM notes"
    notes.deploy("m", query)
    notes.execute(change)
    assert notes.difference("m", query)
    notes.assert_refresh("m", query, "REINITIALIZE")
    notes.execute("INSERT INTO notes SELECT 'the cats', language FROM notes")
    notes.assert_refresh("m", query)


def test_only_the_configurations_and_collations_in_use_count(notes):
    notes.execute("CREATE COLLATION old (provider = icu, locale = 'en', version = '1')")
    query = "SELECT to_tsvector('english', body), upper(body COLLATE old) FROM notes"
    notes.deploy("m", query)
    notes.execute(f"{WORDS}; {STOP}")
    notes.assert_refresh("m", query, "NO_DATA")
    notes.execute("ALTER COLLATION old REFRESH VERSION")
    notes.assert_refresh("m", query, "REINITIALIZE")
