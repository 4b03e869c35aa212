#pragma once

#include "ddl/editor.hpp"

/// What each statement does.
namespace weir::ddl {

void carry_out(const CreateTable& statement, Editor& editor);
void carry_out(const CreateIndex& statement, Editor& editor);
void carry_out(const AlterTable& statement, Editor& editor);
void carry_out(const CreateSequence& statement, Editor& editor);
void carry_out(const AlterSequence& statement, Editor& editor);
void carry_out(const CreateRoutine& statement, Editor& editor);
void carry_out(const CreateTrigger& statement, Editor& editor);
void carry_out(const CreateWindow& statement, Editor& editor);
void carry_out(const InstallView& statement, Editor& editor);
void carry_out(const Alter& statement, Editor& editor);
void carry_out(const Comment& statement, Editor& editor);
void carry_out(const Drop& statement, Editor& editor);
void carry_out(const DropListeners& statement, Editor& editor);
void carry_out(const DropContents& statement, Editor& editor);

void alter_table(Editor& editor, ObjectId table, const TableChange& change);

}  // namespace weir::ddl
