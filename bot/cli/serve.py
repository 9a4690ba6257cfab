"""`ci-triage serve`."""

import click


@click.command("serve")
def command() -> None:
    """Run the App: POST /webhook, GET /healthz and GET /metrics.

    Settings come from the environment or a .env file; `ci-triage setup` writes one.
    """
    from bot.settings.app import Settings

    settings = Settings.load()
    if problems := settings.app_problems():
        problems.append("`ci-triage setup` registers an App and writes its settings to .env.")
    if reason := settings.storage_problem():
        problems.append(reason)
    if problems:
        raise click.ClickException("\n".join(problems))

    import uvloop

    from bot.install.serving import serve  # a second's worth of imports, which a refusal need not wait for

    uvloop.run(serve(settings))
