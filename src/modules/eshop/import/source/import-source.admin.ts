import { Body, Delete, Get, HttpCode, HttpStatus, Param, Post } from '@nestjs/common';
import { AdminController } from '../../../../core/index.js';
import { SaveSourceInput } from './import-source.input.js';
import { ImportSourceManager } from './import-source.manager.js';
import type { SourceSettings } from './source-settings.js';

@AdminController('eshop/import-sources')
export class ImportSourceAdmin {
  constructor(private readonly sources: ImportSourceManager) {}

  @Get()
  list(): Promise<SourceSettings[]> {
    return this.sources.list();
  }

  @Post()
  save(@Body() input: SaveSourceInput): Promise<SourceSettings> {
    return this.sources.save(input);
  }

  @Delete(':name')
  @HttpCode(HttpStatus.NO_CONTENT)
  remove(@Param('name') name: string): Promise<void> {
    return this.sources.remove(name);
  }
}
