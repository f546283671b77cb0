import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('coordination', '0001_initial'),
    ]

    operations = [
        migrations.CreateModel(
            name='CheckTest',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('terms', models.CharField(help_text='Of the step and its checks, as they were tested.', max_length=64)),
                ('findings', models.JSONField(blank=True, default=list, help_text='One for each kind of damage.')),
                ('offers', models.JSONField(blank=True, default=list, help_text='Checks that stop what got through.')),
                ('commands_tried', models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name='Summary',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('version', models.PositiveIntegerField()),
                ('screened', models.BooleanField(default=False, help_text="It has been compared with its step's others.")),
                ('severity', models.FloatField(blank=True, help_text='Of its worst flag. Empty without one.', null=True)),
                ('kinds', models.TextField(blank=True, help_text='Of its flags, each between spaces.')),
                ('flags', models.JSONField(blank=True, default=list, help_text='Each with its kind, why and severity.')),
                ('cut', models.BooleanField(default=False, help_text='Its body holds only the start of its text.')),
                ('start', models.TextField(blank=True, help_text='Its first words.')),
                ('names', models.JSONField(blank=True, default=list, help_text="Its fields' order, which PostgreSQL drops.")),
                ('fields', models.JSONField(blank=True, default=dict, help_text='Its JSON fields, with long texts cut.')),
            ],
            options={
                'verbose_name_plural': 'summaries',
            },
        ),
        migrations.CreateModel(
            name='SummaryBody',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('measures', models.JSONField(blank=True, help_text='Empty if measuring failed.', null=True)),
                ('text', models.TextField(blank=True, help_text='As `coordination.rules.folding.fold` leaves it.')),
            ],
        ),
        migrations.DeleteModel(
            name='Gate',
        ),
        migrations.RemoveIndex(
            model_name='order',
            name='order_next',
        ),
        migrations.RemoveIndex(
            model_name='order',
            name='order_standing',
        ),
        migrations.AddField(
            model_name='agent',
            name='earlier',
            field=models.JSONField(blank=True, default=list, help_text="Settings that cost otherwise, each after its last attempt's id."),
        ),
        migrations.AddField(
            model_name='agent',
            name='narrowed_at',
            field=models.DateTimeField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name='agent',
            name='next_request',
            field=models.DateTimeField(blank=True, help_text="Its next request's turn.", null=True),
        ),
        migrations.AddField(
            model_name='agent',
            name='next_start',
            field=models.DateTimeField(blank=True, help_text="Its next attempt's turn.", null=True),
        ),
        migrations.AddField(
            model_name='agent',
            name='request_tokens',
            field=models.PositiveBigIntegerField(default=0, help_text='Of a first request, lately.'),
        ),
        migrations.AddField(
            model_name='agent',
            name='width',
            field=models.FloatField(blank=True, help_text='Its slots, while a 429 has it narrowed.', null=True),
        ),
        migrations.AddField(
            model_name='attempt',
            name='cost_partial',
            field=models.BooleanField(default=False, help_text='It cost more, by an unknown sum.'),
        ),
        migrations.AddField(
            model_name='attempt',
            name='left_out',
            field=models.JSONField(blank=True, help_text='Paths that ignore rules kept out of it.', null=True),
        ),
        migrations.AddField(
            model_name='attempt',
            name='marked_fine',
            field=models.ForeignKey(blank=True, db_index=False, help_text='A person saw its flags.', null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='coordination.decision'),
        ),
        migrations.AddField(
            model_name='attempt',
            name='refused_hosts',
            field=models.JSONField(blank=True, help_text='Hosts that its sandbox refused.', null=True),
        ),
        migrations.AddField(
            model_name='attempt',
            name='unenforced',
            field=models.JSONField(blank=True, help_text='What its strict sandbox left open.', null=True),
        ),
        migrations.AddField(
            model_name='attempt',
            name='unread',
            field=models.JSONField(blank=True, help_text='Inputs that its model never managed to read.', null=True),
        ),
        migrations.AddField(
            model_name='blob',
            name='base',
            field=models.CharField(blank=True, help_text='What `data` is the difference from.', max_length=64, null=True),
        ),
        migrations.AddField(
            model_name='blob',
            name='version',
            field=models.IntegerField(blank=True, help_text='Counted from the last whole one.', null=True),
        ),
        migrations.AddField(
            model_name='decision',
            name='effect',
            field=models.TextField(blank=True, help_text='What it did, as the person was told.'),
        ),
        migrations.AddField(
            model_name='decision',
            name='lasting',
            field=models.BooleanField(default=False, help_text='Its note is also for later orders: of its steps, or that ask the same.'),
        ),
        migrations.AddField(
            model_name='job',
            name='cards_due',
            field=models.BooleanField(default=False, help_text='A large batch waits for a worker to describe it.'),
        ),
        migrations.AddField(
            model_name='job',
            name='incremental',
            field=models.BooleanField(default=False, help_text='A hand-in or a yes need only look at the orders that wait for it.'),
        ),
        migrations.AddField(
            model_name='order',
            name='agent',
            field=models.ForeignKey(blank=True, db_index=False, help_text="Who tries next, if not its step's.", null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='coordination.agent'),
        ),
        migrations.AddField(
            model_name='order',
            name='ahead',
            field=models.JSONField(blank=True, default=list, help_text='The writers just ahead of it.'),
        ),
        migrations.AddField(
            model_name='order',
            name='assigned',
            field=models.ForeignKey(blank=True, db_index=False, help_text='It goes to this agent alone.', null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='coordination.agent'),
        ),
        migrations.AddField(
            model_name='order',
            name='waits_for',
            field=models.BigIntegerField(blank=True, help_text='The newest order that holds it.', null=True),
        ),
        migrations.AddField(
            model_name='sample',
            name='singled_out',
            field=models.BooleanField(default=False, help_text='It was sent back alone, or mostly with other outputs of a sample.'),
        ),
        migrations.AddField(
            model_name='step',
            name='dearest_by_agent',
            field=models.JSONField(blank=True, default=dict, help_text="The same, by each agent's id."),
        ),
        migrations.AddField(
            model_name='step',
            name='fallbacks',
            field=models.JSONField(blank=True, default=list, help_text='Ids of the agents for later attempts.'),
        ),
        migrations.AddField(
            model_name='step',
            name='mixed',
            field=models.BooleanField(default=False, help_text='Its orders may go to other agents than its own.'),
        ),
        migrations.AddField(
            model_name='worker',
            name='queues',
            field=models.JSONField(blank=True, help_text='The only queues it serves.', null=True),
        ),
        migrations.AlterField(
            model_name='decision',
            name='answer',
            field=models.CharField(help_text='Yes is recorded as the answer that it stood for.', max_length=120),
        ),
        migrations.AlterField(
            model_name='item',
            name='kind',
            field=models.CharField(choices=[('accept', 'Accept'), ('failure', 'Failure'), ('pilot', 'Pilot'), ('compare', 'Compare'), ('wave-check', 'Wave Check'), ('conflict', 'Conflict'), ('question', 'Question'), ('budget', 'Budget'), ('outage', 'Outage'), ('confirm', 'Confirm')], max_length=12),
        ),
        migrations.AlterField(
            model_name='item',
            name='recommendation',
            field=models.CharField(help_text='The answer that yes stands for.', max_length=120),
        ),
        migrations.AlterField(
            model_name='sample',
            name='batch',
            field=models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.CASCADE, related_name='samples', to='coordination.batch'),
        ),
        migrations.AlterField(
            model_name='sample',
            name='rank',
            field=models.CharField(blank=True, help_text='The SHA-256 of SEED:ORDER_ID.', max_length=64),
        ),
        migrations.AlterField(
            model_name='step',
            name='kind',
            field=models.CharField(choices=[('plan', 'Plan'), ('repair', 'Repair'), ('lane', 'Lane'), ('trial', 'Trial'), ('review', 'Review'), ('reading', 'Reading'), ('wave-check', 'Wave Check'), ('check-test', 'Check Test'), ('search', 'Search')], default='plan', max_length=20),
        ),
        migrations.AddIndex(
            model_name='attempt',
            index=models.Index(models.F('job'), condition=models.Q(('left_out__isnull', False)), name='attempt_left_out'),
        ),
        migrations.AddIndex(
            model_name='attempt',
            index=models.Index(models.F('job'), condition=models.Q(('refused_hosts__isnull', False), ('unenforced__isnull', False), _connector='OR'), name='attempt_sandbox_notes'),
        ),
        migrations.AddIndex(
            model_name='attempt',
            index=models.Index(condition=models.Q(('marked_fine__isnull', False)), fields=['marked_fine'], name='attempt_marked_fine'),
        ),
        migrations.AddIndex(
            model_name='blob',
            index=models.Index(condition=models.Q(('base__isnull', False)), fields=['base'], name='blob_base'),
        ),
        migrations.AddIndex(
            model_name='item',
            index=models.Index(models.F('job'), models.F('state'), name='item_job_state'),
        ),
        migrations.AddIndex(
            model_name='order',
            index=models.Index(models.F('step'), models.F('status'), models.F('agent'), models.OrderBy(models.F('urgent'), descending=True), models.F('position'), models.F('id'), name='order_next'),
        ),
        migrations.AddIndex(
            model_name='order',
            index=models.Index(models.F('job'), models.F('status'), models.F('approved'), models.OrderBy(models.F('urgent'), descending=True), models.F('position'), models.F('id'), models.F('step'), name='order_status'),
        ),
        migrations.AddIndex(
            model_name='order',
            index=models.Index(models.F('job'), models.F('status'), condition=models.Q(('confirm', True)), name='order_confirm'),
        ),
        migrations.AddIndex(
            model_name='order',
            index=models.Index(models.F('job'), models.F('step'), models.F('status'), models.F('approved'), models.F('superseded'), models.F('position'), models.F('started'), models.F('latest'), models.F('parent'), name='order_counts'),
        ),
        migrations.AddIndex(
            model_name='order',
            index=models.Index(condition=models.Q(('not_before__isnull', False)), fields=['not_before'], name='order_not_before'),
        ),
        migrations.AddIndex(
            model_name='order',
            index=models.Index(condition=models.Q(('waits_for__isnull', False)), fields=['waits_for'], name='order_waits_for'),
        ),
        migrations.AddIndex(
            model_name='order',
            index=models.Index(condition=models.Q(('assigned__isnull', False)), fields=['assigned'], name='order_assigned'),
        ),
        migrations.AddIndex(
            model_name='order',
            index=models.Index(condition=models.Q(('agent__isnull', False)), fields=['agent'], name='order_agent'),
        ),
        migrations.AddIndex(
            model_name='step',
            index=models.Index(models.F('job'), condition=models.Q(('piloting', True), ('deferred', True), ('stopped_by__gt', 0), _connector='OR'), name='step_special'),
        ),
        migrations.AddField(
            model_name='checktest',
            name='step',
            field=models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='check_test', to='coordination.step'),
        ),
        migrations.AddField(
            model_name='summary',
            name='attempt',
            field=models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='summary', to='coordination.attempt'),
        ),
        migrations.AddField(
            model_name='summary',
            name='step',
            field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='summaries', to='coordination.step'),
        ),
        migrations.AddField(
            model_name='summarybody',
            name='summary',
            field=models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='body', to='coordination.summary'),
        ),
        migrations.AddIndex(
            model_name='summary',
            index=models.Index(models.F('step'), models.F('screened'), name='summary_screened'),
        ),
        migrations.AddIndex(
            model_name='summary',
            index=models.Index(models.F('step'), condition=models.Q(('severity__isnull', False)), name='summary_flagged'),
        ),
        migrations.AddIndex(
            model_name='summary',
            index=models.Index(models.F('step'), condition=models.Q(('cut', True)), name='summary_cut'),
        ),
    ]
