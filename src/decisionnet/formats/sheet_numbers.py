"""Numbers as spreadsheets show them, with currencies, thousands separators and decimal commas."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from decisionnet.errors import quote
from decisionnet.formats.drafts import read_decimal
from decisionnet.formats.sheets import require_calculated
from decisionnet.model.cells import LARGEST_NUMBER, CellError
from decisionnet.tensor import Array

# Only known codes are taken, so that a multiplier such as "5 MIO" is never dropped.
_CODES = (
    "USD|EUR|GBP|JPY|CNY|RMB|CHF|CAD|AUD|NZD|INR|BRL|MXN|ZAR|SEK|NOK|DKK|PLN|CZK|HUF|KRW|SGD|HKD"
)
_CURRENCY = re.compile(rf"(?:[ACR]|US|AU|CA|NZ|HK)?\$|[£¥\u20a0-\u20bf]|{_CODES}|kr\.?|zł|Kč")
# Where these are written before the amount, a comma separates thousands.
_ENGLISH_AMOUNT = re.compile(r"[-(\s]*(?:US)?[$£¥₹][-(\s]*[1-9]\d{0,2},\d{3}\)?")
_ENGLISH_CURRENCY = re.compile(r"(?<!R)\$|[£¥₹]|USD|GBP")
# In India the digits before the last three are grouped in twos.
_LAKHS = re.compile(r"[+-]?[1-9]\d?(?:,\d{2})+,\d{3}(?:\.\d*)?")
# Accountants write a negative amount in brackets or with its sign last, and nothing as a dash.
_NEGATIVE = re.compile(r"\((\d.*)\)|(\d.*)-")
# East Asian keyboards type full-width forms.
_LOOKALIKES = {code + 0xFEE0: code for code in range(0x21, 0x7F)} | {0x2212: ord("-")}
_DASHES = ("-", "\N{EN DASH}")
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}\s?%?")
_SHOWS_ITS_MARK = re.compile(r"[^.,]*(?:(?:,\d{3})*(?=\.)|(?:\.\d{3})*(?=,))([.,])[^.,]*")


class NumberReader:
    """Reads the cells of one table, which share a decimal mark and a currency.

    ``separator`` is what split the file into cells, and is empty for a workbook.
    """

    def __init__(self, cells: Sequence[Any], separator: str) -> None:
        texts = [cell for cell in cells if isinstance(cell, str)]
        self._mark = _decimal_mark(texts, separator)
        self._currency = next(filter(None, map(_currency_of, texts)), None)

    def read(self, cell: Any) -> float:
        """Return the cell's number, or raise a ``CellError`` that says why it has none."""
        if not isinstance(cell, str):
            return read_decimal(cell)
        require_calculated(cell)
        if _currency_of(cell) not in (None, self._currency):
            raise CellError(
                f"{quote(cell)} is in another currency than the amounts in {self._currency}. "
                "Convert them all to one."
            )
        amount = _bare_amount(cell)
        if self._mark is None and _EITHER_WAY.fullmatch(amount):
            raise CellError(
                f"in {quote(cell)} the mark could be for decimals or for thousands. Write it "
                "without a thousands separator, or with another number of decimals."
            )
        if self._mark is None:
            thousands = "," if amount.count(",") > 1 else "."
        else:
            thousands = "," if self._mark == "." else "."
        gap = rf"[{thousands}\s'\u2019]"
        if re.fullmatch(rf"[+-]?[1-9]\d{{0,2}}(?:{gap}\d{{3}})+(?:[^\d{thousands}]\d*)?", amount):
            amount = re.sub(gap, "", amount)
        if amount.count(",") == 1 and "." not in amount:
            amount = amount.replace(",", ".")
        return read_decimal(amount)


def plain_numbers(cells: Sequence[Any], separator: str) -> Array | None:
    """Return the cells at once, if all are bare decimals whose point cannot mean thousands."""
    try:
        numbers = np.array(cells, dtype=float)
    except ValueError:
        return None
    pointed = (cell for cell in cells if isinstance(cell, str) and "." in cell)
    first_clear = next((cell for cell in pointed if not _EITHER_WAY.fullmatch(cell)), None)
    is_clear = separator == "," or first_clear is not None
    return numbers if is_clear and (np.abs(numbers) <= LARGEST_NUMBER).all() else None


def _currency_of(text: str) -> str | None:
    found = _CURRENCY.search(text)
    return found[0] if found else None


def _bare_amount(text: str) -> str:
    """Return the text without its currency, and with any minus sign directly before the digits."""
    amount = text.translate(_LOOKALIKES)
    if found := _CURRENCY.search(amount):
        before = amount[: found.start()].strip()
        after = amount[found.end() :].strip()
        if before[-1:].isdigit() and after[:1].isdigit():
            return text
        amount = before + after
        if amount in _DASHES:
            return "0"
    if negative := _NEGATIVE.fullmatch(amount):
        amount = f"-{negative[1] or negative[2]}"
    return amount.replace(",", "") if _LAKHS.fullmatch(amount) else amount


def _decimal_mark(texts: Sequence[str], separator: str) -> str | None:
    """Return the mark that is shown by the numbers that can be read only one way."""
    amounts = [_bare_amount(text) for text in texts]
    clear = [amount for amount in amounts if not _EITHER_WAY.fullmatch(amount)]
    marks = {found[1] for amount in clear if (found := _SHOWS_ITS_MARK.fullmatch(amount))}
    if marks:
        return marks.pop() if len(marks) == 1 else None
    # Only a thousands separator can stand twice in a number.
    if any(re.fullmatch(r"[+-]?\d{1,3}(?:,\d{3}){2,}", amount) for amount in clear):
        return "."
    if any(re.fullmatch(r"[+-]?\d{1,3}(?:\.\d{3}){2,}", amount) for amount in clear):
        return ","
    if any(_ENGLISH_AMOUNT.fullmatch(text) for text in texts):
        return "."
    # Money seldom has three decimals, and with most currencies a point separates thousands.
    if any(
        _currency_of(text) and _EITHER_WAY.fullmatch(_bare_amount(text))
        for text in texts
        if not _ENGLISH_CURRENCY.search(text)
    ):
        return None
    if separator == "," and not any("," in amount for amount in amounts):
        return "."
    return None
