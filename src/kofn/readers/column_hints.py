"""Heuristics that recognise identifier and time columns by their names."""

import re

_SUBJECT = (
    "user|customer|client|visitor|account|member|subscriber|player|session|cookie|household|"
    "subject|subj|participant|patient|person|individual|respondent|donor|student|pupil|worker|"
    "rater|annotator|animal|mouse|rat|litter|cage|cluster|question|task|problem|prompt|item|"
    "(test )?case|sample|dish|plate|tray|tank|pot|batch|rep|replicate|school|clinic|herd|family"
)
_ID = "id|ids|uid|uuid|guid|identifier"
_NUMBER = "no|nr|num|number|idx|index|code|key|hash|name"
# A longer name, such as new_user or user_country, describes the subject without identifying it.
_IDENTIFIER = (
    rf"(.* )?({_ID})|({_ID}) .*|{_SUBJECT}|(.* )?({_SUBJECT}) ?({_ID}|{_NUMBER})"
    "|(device|doc|order|pat|site|store)id|(user )?email|[cpqs]id|usubjid|mrn"
)
_PERIOD = "date|day|week|weekday|dow|wk|month|datum|fecha|jour|semaine|semana|woche"
_TIMESTAMP = "timestamp|datetime|time|ts|dt|ds|at"
_TIME_SUFFIX = rf"( ({_NUMBER}|id|start|starting|ending|utc|local|ms|micros|of (test|study|year)))*"
# Ids of a few fixed categories, which are not sampled subjects.
_CATEGORY_ID = (
    "(.* )?(country|region|language|locale|currency|browser|platform|os|status|type|category|"
    "event|action|result|outcome|channel|plan|tier|medium|"
    "(traffic|utm|lead) source|(user|customer|market) segment|"
    f"gender|sex|variant|variation|arm|treatment|condition|experiment|{_PERIOD}) ({_ID})"
)
_RATE_OR_RELATIVE_PERIOD = "(.* )?(per|birth|next|same|first|last) .*"


def is_identifier(column_name: str) -> bool:
    """Return whether `column_name` suggests the subject that a row belongs to.

    >>> [is_identifier(name) for name in ("customerId", "Subject no.", "paid", "user_country")]
    [True, True, False, False]
    """
    return _is_match(column_name, _IDENTIFIER) and not _is_match(column_name, _CATEGORY_ID)


def is_period(column_name: str) -> bool:
    """Return whether `column_name` suggests a date, day, week or month.

    >>> [is_period(name) for name in ("Week no.", "signup_date", "days_active", "retained_day_7")]
    [True, True, False, False]
    """
    is_excluded = _is_match(column_name, _RATE_OR_RELATIVE_PERIOD)
    return _is_match(column_name, f"(.* )?({_PERIOD}){_TIME_SUFFIX}") and not is_excluded


def is_timestamp_candidate(column_name: str) -> bool:
    """Return whether `column_name` suggests a period or a time, which could also be a duration."""
    return is_period(column_name) or _is_match(column_name, f"(.* )?({_TIMESTAMP}){_TIME_SUFFIX}")


def _is_match(column_name: str, pattern: str) -> bool:
    """Match `pattern` to the name's lower-case tokens, split at punctuation and in camelCase."""
    spaced_name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column_name)
    tokens = re.findall(r"[^\W\d_]+|\d+", spaced_name.lower())
    return re.fullmatch(pattern, " ".join(tokens)) is not None
