import asyncio


async def until(condition, seconds=60):
    """The limit only ends a test that would otherwise hang."""
    async with asyncio.timeout(seconds):
        while not (value := condition()):
            await asyncio.sleep(0.02)
    return value


def body(pull):
    """The text of the pull request's one comment."""
    (comment,) = pull.bot_comments
    return comment.body


async def says(pull, text, seconds=60):
    await until(lambda: any(text in comment.body for comment in pull.bot_comments), seconds)
    return body(pull)
