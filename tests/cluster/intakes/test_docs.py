"""docs/intake.md, as its reader would follow it."""

from tests.support import eventually
from tests.support.docs import blocks, shell


def test_the_page_works_as_written(own_kube, start_operator, new_database, tmp_path):
    operator, app = start_operator(), new_database()
    tide = operator.intake_url.removesuffix("/intake")
    sh = shell(tmp_path, own_kube, TIDE=tide, NAMESPACE=own_kube.namespace, TOKEN="a-long-token", DATABASE=app)
    psql = 'psql "$DATABASE" -v ON_ERROR_STOP=1'
    sh(psql, "create table payments (amount numeric)")
    own_kube.apply(*blocks("intake.md", "yaml"))
    own_kube.wait_ready("greet")
    own_kube.wait_ready("receipt")
    for script in blocks("intake.md", "sh"):
        sh(script)
    sh(psql, "insert into payments values (19.5);" + "".join(blocks("intake.md", "sql")))
    eventually(lambda: all(line in operator.logs() for line in ("Order 42", "Order 43", "Paid 19.5", "Paid 5")))
