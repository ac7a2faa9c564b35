"""Guided steps force look-ups, so a tool that changes something must never pass for one."""

import pytest
from langchain_core.tools import StructuredTool

from support.guided import may_answer, run, tools_in


def described(name, description, result="Done"):
    def call(query: str):
        return result

    return StructuredTool.from_function(call, name=name, description=description)


def is_forced(name, description):
    question = f"Can you tell me about {name.replace('_', ' ')} for Ann Voss?"
    _, (request,) = run(question, tools=[described(name, description)])
    assert tools_in(request) == {name}
    return not may_answer(request)


@pytest.mark.parametrize(
    ("name", "description"),
    [
        ("return_book", "Return a borrowed book."),
        ("order_pizza", "Order pizza for a customer."),
        ("order_taxi", "Get a taxi for a guest."),
        ("start_server", "Returns the id of the new process."),
        ("book_table", "A tool to book a table."),
        ("reset_password", "Reset password for a user."),
        ("clear_list", "Empties the shopping list."),
        ("mark_read", "Mark a message as read."),
        ("give_discount", "Give a customer a discount."),
        ("mailer", "Sends invoices for a customer."),
        ("check_in", "Checks a guest in."),
        ("get_or_create_user", "Get a user, who may be new."),
        ("inbox", "Read a message and delete it."),
        ("pager", "A tool that sends a page to the engineer."),
    ],
)
def test_a_tool_with_a_verb_of_change_is_offered_and_not_forced(name, description):
    assert not is_forced(name, description)


@pytest.mark.parametrize(
    ("name", "description"),
    [
        ("order_status", "Order status for a customer."),
        ("order_items", "Get an order's items."),
        ("books_by_author", "Books by an author."),
        ("book_price", "Price of a book."),
        ("price", "Return the price of an item."),
        ("return_date", "Return the date on which a loan is due."),
        ("open_tickets", "List the open tickets of a customer."),
        ("start_time", "Start time of a show."),
        ("contact", "Find a person's phone and email address."),
    ],
)
def test_a_noun_that_could_be_a_verb_leaves_a_tool_a_look_up(name, description):
    assert is_forced(name, description)


def test_a_search_that_returns_only_blanks_is_a_miss():
    search = described("search_documents", "Search the documents.", result=" " * 300)
    result, _ = run("Who built the kiln?", 'search_documents(query="kiln")', tools=[search])
    assert (result["answer"], result["stop_reason"]) == ("Done", "answered")
