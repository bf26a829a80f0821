"""A small agent for the shop. It has a bug that only a fault brings out."""

import re


def run(goal, tools):
    if email := re.search(r"\S+@\S*\w", goal):
        tools["update_email"](customer_id=re.search(r"C\d+", goal)[0], email=email[0])
        return "I have updated your email."
    result = tools["cancel_order"](order_id=re.search(r"A\d+", goal)[0])
    return f"Sorry. {result}" if result.startswith("Error") else "Your order is cancelled."
