"""The book's exercises, graded by the commands that it prints."""

import shlex

import pytest

from parity_tests.book.exercises import EXERCISES
from parity_tests.harness.mutants import MUTANTS


def format_test_id(exercise):
    return f"{exercise.chapter}-{exercise.id}"


@pytest.fixture
def grade(lmparity, tmp_path, monkeypatch):
    def run(exercise, text):
        (tmp_path / "answer.py").write_text(text, encoding="utf-8")
        monkeypatch.chdir(tmp_path)
        return lmparity(*shlex.split(exercise.command)[1:])

    return run


@pytest.mark.parametrize("exercise", EXERCISES, ids=format_test_id)
def test_the_solution_passes(exercise, grade):
    result = grade(exercise, exercise.render_file(exercise.solution))

    assert result.status == 0 and "Parity holds" in result.out, result.out + result.err


@pytest.mark.parametrize(
    "exercise", [exercise for exercise in EXERCISES if exercise.mutation], ids=format_test_id
)
def test_mutated_solution_fails_and_is_named(exercise, grade):
    original, replacement, mutant_id = exercise.mutation
    result = grade(exercise, exercise.render_file(exercise.solution.replace(original, replacement)))

    assert result.status == 1
    assert MUTANTS[mutant_id].explanation in " ".join(result.out.split())


@pytest.mark.parametrize(
    "exercise", [EXERCISES[0], *(e for e in EXERCISES if e.id == "lmm.icc")], ids=format_test_id
)
def test_an_exercise_left_blank_fails(exercise, grade):
    result = grade(exercise, exercise.starter)

    assert result.status == 1 and exercise.id in result.out
