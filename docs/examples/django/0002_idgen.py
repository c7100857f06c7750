"""Moves a key to idgen, and records it as a BigAutoField, so that Django will not alter it."""
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("blog", "0001_initial")]
    operations = [
        migrations.RunSQL(
            "SELECT FROM idgen.idgen_convert_column('blog_post', 'id', shard => 5)",
            state_operations=[
                migrations.AlterField("post", "id", models.BigAutoField(
                    auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
            ],
        ),
    ]
